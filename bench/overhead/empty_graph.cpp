#include "overhead/empty_graph.hpp"

#include <utility>

#include "output.hpp"

namespace yoke::bench {

empty_graph::dependencies empty_graph::chain(std::size_t tasks) {
  dependencies after(tasks);
  for (std::size_t id = 1; id < tasks; ++id) after[id].push_back(id - 1);
  return after;
}

empty_graph::dependencies empty_graph::independent(std::size_t tasks) { return dependencies(tasks); }

empty_graph::dependencies empty_graph::wavefront(std::size_t side) {
  dependencies after(side * side);
  for (std::size_t id = 0; id < after.size(); ++id) {
    if (id >= side) after[id].push_back(id - side);
    if (id % side > 0) after[id].push_back(id - 1);
  }
  return after;
}

empty_graph::empty_graph(dependencies after) : after_(std::move(after)), runs_(after_.size()) {}

void empty_graph::check(const std::string& scheduler, const std::function<void()>& run) {
  for (auto& runs : runs_) runs = 0;
  out_of_order_ = false;
  checking_ = true;
  run();
  checking_ = false;
  for (std::size_t id = 0; id < size(); ++id) {
    if (runs_[id] == 1) continue;
    throw wrong_result(scheduler + " ran task " + std::to_string(id) + " " + std::to_string(runs_[id]) + " times");
  }
  if (out_of_order_) throw wrong_result(scheduler + " ran a task before one that it waits for");
}

void empty_graph::record(std::size_t id) {
  for (const std::size_t earlier : after_[id]) {
    if (runs_[earlier] == 0) out_of_order_ = true;
  }
  ++runs_[id];
}

}  // namespace yoke::bench
