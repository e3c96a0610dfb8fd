#pragma once

#include <yoke/detail/algorithm/blocks.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/graph.hpp>

#ifdef __CUDACC__
#include <yoke/thrust.cuh>
#endif

#include <string>
#include <utility>

// A pass is a split task of an algorithm. Its body takes a host_chunk, and beside it stands a function
// run_on_gpu(body, cuda_chunk, views...) that only nvcc sees. So a body is the same class under every compiler.
namespace yoke::detail {

template <class Body, class... Binders>
void attach_gpu_pass(host_compiler /*by*/, task& /*job*/) {}

#ifdef __CUDACC__
template <class Body, class... Binders>
void call_gpu_pass(const task& job, const launch& item) {
  with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
    run_on_gpu(body_of<Body>(job), cuda_chunk(item), binders.get()...);
  });
}

template <class Body, class... Binders>
void attach_gpu_pass(cuda_compiler /*by*/, [[maybe_unused]] task& job) {
  if constexpr (!(has_long_double<typename Binders::argument> || ...)) job.on_cuda = call_gpu_pass<Body, Binders...>;
}
#endif

template <class Compiler>
struct make_pass {
  task job;

  template <class Body, class... Binders>
  task operator()(Body body, typed_access<Binders>... accesses) {
    attach_chunk_launchers<Body, Binders...>(job);
    attach_gpu_pass<Body, Binders...>(Compiler{}, job);
    return with_parts(std::move(job), std::move(body), std::move(accesses)...);
  }
};

/// As for graph::for_chunks, with chunks made of whole blocks. It counts rows and not blocks so that it shares its
/// borders with the user's tasks over the same buffers.
template <class Compiler, class... Arguments>
task pass_task(std::string name, blocks cut, Arguments... arguments) {
  task job = split_task(std::move(name), {cut.rows, 1});
  job.leaf = cut.size;
  return with_body_first(make_pass<Compiler>{std::move(job)}, std::move(arguments)...);
}

template <class Compiler, class... Arguments>
node add_pass(graph& tasks, std::string name, blocks cut, Arguments... arguments) {
  const auto& state = handles::state(tasks);
  return handles::make<node>(state, state->add(pass_task<Compiler>(std::move(name), cut, std::move(arguments)...)));
}

/// Adds a pass whose last access writes a row for each block, and a host task that sums those up. They go in together,
/// as a reduction's leaves and root do, or the search for races would take the rows of one block for rivals.
template <class... Arguments>
void add_pass_and_summary(graph& tasks, task pass, Arguments... arguments) {
  task summary = with_body_first(make_host_task{unsplit_task(pass.name)}, std::move(arguments)...);
  summary.internal = true;
  handles::state(tasks)->add(std::move(pass), &summary);
}

}  // namespace yoke::detail
