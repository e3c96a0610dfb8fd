#include <tbb/blocked_range.h>
#include <tbb/flow_graph.h>
#include <tbb/parallel_for.h>
#include <tbb/partitioner.h>
#include <tbb/task_arena.h>

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "overhead/runners.hpp"

namespace yoke::bench {
namespace {

namespace flow = tbb::flow;

class flow_program {
 public:
  explicit flow_program(empty_graph& work) {
    for (std::size_t id = 0; id < work.size(); ++id) {
      auto& added = nodes_.emplace_back(graph_, [&work, id](flow::continue_msg /*ready*/) { work.run_task(id); });
      if (work.after(id).empty()) sources_.push_back(&added);
      for (const std::size_t earlier : work.after(id)) flow::make_edge(nodes_[earlier], added);
    }
  }

  void run() {
    for (task_node* source : sources_) source->try_put({});
    graph_.wait_for_all();
  }

 private:
  using task_node = flow::continue_node<flow::continue_msg>;

  flow::graph graph_;
  std::deque<task_node> nodes_;
  std::vector<task_node*> sources_;
};

/// Enters the arena once for all the epochs, since a program that uses the default arena does not pay for that.
template <class Epoch>
runner inside(const std::shared_ptr<tbb::task_arena>& arena, Epoch epoch) {
  return [arena, epoch](std::size_t epochs) {
    arena->execute([&] {
      while (epochs-- > 0) epoch();
    });
  };
}

std::shared_ptr<tbb::task_arena> make_arena(std::size_t threads) {
  return std::make_shared<tbb::task_arena>(static_cast<int>(threads));
}

template <class Partitioner>
runner partitioned_loop(small_loop& work, std::size_t threads) {
  using part = tbb::blocked_range<std::size_t>;
  const auto add = [x = work.x.data(), y = work.y.data()](const part& indices) {
    for (std::size_t i = indices.begin(); i < indices.end(); ++i) y[i] += x[i];
  };
  return inside(make_arena(threads),
                [add, all = part(0, work.y.size())] { tbb::parallel_for(all, add, Partitioner{}); });
}

}  // namespace

runner tbb_flow_graph(empty_graph& work, std::size_t threads) {
  const auto arena = make_arena(threads);
  // A flow graph runs in the arena where it was made.
  const auto program = arena->execute([&] { return std::make_shared<flow_program>(work); });
  return inside(arena, [program] { program->run(); });
}

runner tbb_loop(small_loop& work, std::size_t threads) {
  return partitioned_loop<tbb::auto_partitioner>(work, threads);
}

runner tbb_static_loop(small_loop& work, std::size_t threads) {
  return partitioned_loop<tbb::static_partitioner>(work, threads);
}

}  // namespace yoke::bench
