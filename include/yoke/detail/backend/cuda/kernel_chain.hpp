#pragma once

#include <yoke/detail/backend/cuda/handles.hpp>

#include <memory>

namespace yoke::detail {

using unique_graph = std::unique_ptr<CUgraph_st, destroy_with<cudaGraphDestroy>>;
using unique_graph_exec = std::unique_ptr<CUgraphExec_st, destroy_with<cudaGraphExecDestroy>>;

/// Builds a CUDA graph of kernels that run one after another. It captures no stream, since a device-wide wait by any
/// other code in the process would then fail.
class kernel_chain {
 public:
  explicit kernel_chain(gpu_health& health) : health_(health) {
    cudaGraph_t made = nullptr;
    health.check(cudaGraphCreate(&made, 0), "creating a graph");
    graph_.reset(made);
  }

  /// The parameters are copied.
  cudaError_t add(const cudaKernelNodeParams& kernel) {
    const cudaGraphNode_t before = last_;
    return cudaGraphAddKernelNode(&last_, graph_.get(), before != nullptr ? &before : nullptr,
                                  before != nullptr ? 1 : 0, &kernel);
  }

  [[nodiscard]] unique_graph_exec instantiate() const {
    cudaGraphExec_t made = nullptr;
    health_.check(cudaGraphInstantiateWithFlags(&made, graph_.get(), 0), "instantiating a graph");
    return unique_graph_exec(made);
  }

 private:
  gpu_health& health_;
  unique_graph graph_;
  cudaGraphNode_t last_ = nullptr;
};

}  // namespace yoke::detail
