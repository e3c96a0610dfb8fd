// Takes the place of workloads/kinds.cpp, so that only the kernels of k-means are compiled.

#include <span>

#include "workloads/kmeans.hpp"
#include "workloads/workload.hpp"

namespace yoke::bench {

std::span<const workload_kind> workload_kinds() { return {&kmeans::kind, 1}; }

}  // namespace yoke::bench
