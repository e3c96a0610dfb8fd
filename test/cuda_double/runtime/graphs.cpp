// The runtime's calls about graphs, for those that are a chain of kernels.
#include "world.hpp"

using namespace cuda_double;

cudaError_t cudaGraphCreate(cudaGraph_t* pGraph, unsigned flags) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    if (flags != 0) w.refuse(rule::bad_argument, cudaErrorInvalidValue, "no such flags");
    w.graphs[*pGraph = w.new_handle<cudaGraph_t>()];
  });
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* pGraphNode, cudaGraph_t graph, const cudaGraphNode_t* pDependencies,
                                   size_t numDependencies, const cudaKernelNodeParams* pNodeParams) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    kernel_graph& chain = w.lookup(w.graphs, graph);
    const bool follows_last = numDependencies == 1 && *pDependencies == chain.last;
    if (chain.last == nullptr ? numDependencies != 0 : !follows_last)
      w.refuse(rule::unsupported, cudaErrorNotSupported, "a node must depend on the last one, and on no other");
    chain.kernels.push_back(describe_launch(w, *pNodeParams));
    *pGraphNode = chain.last = w.new_handle<cudaGraphNode_t>();
  });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return call(__func__, call_kind::allocate, [&](world& w) {
    const kernel_graph& chain = w.lookup(w.graphs, graph);
    w.executable_graphs[*pGraphExec = w.new_handle<cudaGraphExec_t>()] = chain;
  });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return call(__func__, call_kind::work, [&](world& w) {
    const double before = w.caller().call_seconds;
    for (const kernel_launch& each : w.lookup(w.executable_graphs, graphExec).kernels) {
      w.caller().call_seconds = before;  // All cost as much as one.
      each(w.stream_at(stream));
    }
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return call(__func__, call_kind::release, [&](world& w) {
    static_cast<void>(w.lookup(w.graphs, graph));
    w.graphs.erase(graph);
  });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  return call(__func__, call_kind::release, [&](world& w) {
    static_cast<void>(w.lookup(w.executable_graphs, graphExec));
    w.executable_graphs.erase(graphExec);
  });
}
