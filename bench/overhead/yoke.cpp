#include <yoke/yoke.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "overhead/runners.hpp"

namespace yoke::bench {
namespace {

struct program {
  explicit program(std::size_t threads, const policy_rules& rules = {})
      : cpu({host_device(threads)}, policies::adaptive{rules}) {}

  executor cpu;
  graph tasks;
};

std::shared_ptr<program> loop_program(small_loop& work, std::size_t threads) {
  auto made = std::make_shared<program>(threads);
  made->tasks.for_each("add", work.y.size(), read(borrow(std::as_const(work.x))), update(borrow(work.y)),
                       [](std::size_t i, view<const std::uint32_t> x, view<std::uint32_t> y) { y[i] += x[i]; });
  return made;
}

runner a_run_for_each_epoch(std::shared_ptr<program> made) {
  return [made = std::move(made)](std::size_t epochs) {
    while (epochs-- > 0) made->cpu.run(made->tasks);
  };
}

runner graph_runner(empty_graph& work, std::size_t threads, const policy_rules& rules) {
  auto made = std::make_shared<program>(threads, rules);
  std::vector<node> nodes;
  for (std::size_t id = 0; id < work.size(); ++id) {
    nodes.push_back(made->tasks.host_task("empty", [&work, id] { work.run_task(id); }));
    for (const std::size_t earlier : work.after(id)) nodes[earlier].precede(nodes[id]);
  }
  return a_run_for_each_epoch(std::move(made));
}

}  // namespace

runner yoke_graph(empty_graph& work, std::size_t threads) { return graph_runner(work, threads, {}); }

runner yoke_unfused_graph(empty_graph& work, std::size_t threads) {
  return graph_runner(work, threads, {.fuse_tasks = false});
}

runner yoke_loop(small_loop& work, std::size_t threads) { return a_run_for_each_epoch(loop_program(work, threads)); }

runner yoke_loop_in_one_run(small_loop& work, std::size_t threads) {
  return [made = loop_program(work, threads)](std::size_t epochs) { made->cpu.run(made->tasks, epochs); };
}

}  // namespace yoke::bench
