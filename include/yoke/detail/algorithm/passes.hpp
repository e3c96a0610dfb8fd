#pragma once

#include <yoke/detail/algorithm/blocks.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/graph.hpp>

#ifdef __CUDACC__
#include <yoke/thrust.cuh>
#endif

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <utility>

// A pass is a split task of an algorithm. Its body takes a host_chunk, and beside it stands a function
// run_on_gpu(body, cuda_chunk, views...) that only nvcc sees. So a body is the same class under every compiler.
namespace yoke::detail {

template <class Body, class... Binders>
void attach_gpu_pass(host_compiler /*by*/, task& /*job*/) {}

#ifdef __CUDACC__
template <class Body, class... Binders>
struct gpu_pass {
  static void call(const task& job, const launch& item) {
    with_binders<Binders...>(item.bindings, [&](const Binders... binders) {
      run_on_gpu(body_of<Body>(job), cuda_chunk(item), binders.get()...);
    });
  }
};

template <class Body, class... Binders>
void attach_gpu_pass(cuda_compiler /*by*/, [[maybe_unused]] task& job) {
  if constexpr (!(has_long_double<typename Binders::argument> || ...)) job.on_cuda = gpu_pass<Body, Binders...>::call;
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

/// Puts the tasks that `steps` has from `first` on into some variants, given as bits.
inline void set_variants(graph& steps, std::size_t first, unsigned variants) {
  std::deque<task>& tasks = handles::state(steps)->tasks;
  for (std::size_t id = first; id < tasks.size(); ++id) {
    tasks[id].variant =
        std::make_shared<const variant_membership>(variant_membership{variants, tasks[id].size, nullptr});
    if (variants % 2 == 0) tasks[id].size = 0;
  }
}

/// `add()` adds tasks that only some variants have.
template <class Add>
void add_in_variants(graph& steps, unsigned variants, Add add) {
  const std::size_t first = handles::state(steps)->tasks.size();
  add();
  set_variants(steps, first, variants);
}

/// Of an algorithm whose first task is split, and is in some variants.
inline void choose_variant_by(graph& steps, std::function<unsigned(const device_outline&)> choose) {
  task& first = handles::state(steps)->tasks.front();
  first.variant = std::make_shared<const variant_membership>(
      variant_membership{first.variant->variants, first.variant->size, std::move(choose)});
}

/// A pass that is not split.
template <class Compiler, class... Arguments>
void add_whole_pass(graph& tasks, std::string name, Arguments... arguments) {
  handles::state(tasks)->add(
      with_body_first(make_pass<Compiler>{unsplit_task(std::move(name))}, std::move(arguments)...));
}

/// Adds a pass whose last access writes a row for each block, and as a part of it a host task that sums those up.
template <class... Arguments>
void add_pass_and_summary(graph& tasks, task pass, Arguments... arguments) {
  task summary = with_body_first(make_host_task{unsplit_task(pass.name)}, std::move(arguments)...);
  summary.internal = true;
  handles::state(tasks)->add(std::move(pass), &summary);
}

}  // namespace yoke::detail
