#include <taskflow/taskflow.hpp>
// After the core, which it needs.
#include <taskflow/algorithm/for_each.hpp>

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "overhead/runners.hpp"

namespace yoke::bench {
namespace {

struct program {
  explicit program(std::size_t threads) : workers(threads) {}

  tf::Taskflow tasks;
  tf::Executor workers;
};

std::shared_ptr<program> loop_program(small_loop& work, std::size_t threads) {
  auto made = std::make_shared<program>(threads);
  made->tasks.for_each_index(std::size_t{0}, work.y.size(), std::size_t{1},
                             [x = work.x.data(), y = work.y.data()](std::size_t i) { y[i] += x[i]; });
  return made;
}

runner a_run_for_each_epoch(std::shared_ptr<program> made) {
  return [made = std::move(made)](std::size_t epochs) {
    while (epochs-- > 0) made->workers.run(made->tasks).get();
  };
}

}  // namespace

runner taskflow_graph(empty_graph& work, std::size_t threads) {
  auto made = std::make_shared<program>(threads);
  std::vector<tf::Task> nodes;
  for (std::size_t id = 0; id < work.size(); ++id) {
    nodes.push_back(made->tasks.emplace([&work, id] { work.run_task(id); }));
    for (const std::size_t earlier : work.after(id)) nodes[earlier].precede(nodes[id]);
  }
  return a_run_for_each_epoch(std::move(made));
}

runner taskflow_loop(small_loop& work, std::size_t threads) {
  return a_run_for_each_epoch(loop_program(work, threads));
}

runner taskflow_loop_in_one_run(small_loop& work, std::size_t threads) {
  return [made = loop_program(work, threads)](std::size_t epochs) { made->workers.run_n(made->tasks, epochs).get(); };
}

}  // namespace yoke::bench
