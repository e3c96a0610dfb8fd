#pragma once

#include <cstdint>

namespace yoke {
class graph;
template <class T>
class buffer;
}  // namespace yoke

// One part is built by nvcc and the other by the host compiler, without CUDA. Both add a task with the same body.
namespace linking {

using add_task = void(yoke::graph& graph, const yoke::buffer<std::uint64_t>& values);

__attribute__((visibility("default"))) add_task add_task_with_nvcc;

/// Runs its own task and the other part's on a global executor, and returns whether a global buffer came out right.
/// It leaves data on the GPUs, for the globals' destructors to deal with.
__attribute__((visibility("default"))) bool run_both(add_task& add_other);

}  // namespace linking
