#include "dag/paced_graph.hpp"

#include <string>
#include <utility>

#include "deadline.hpp"
#include "output.hpp"

namespace yoke::bench {

paced_graph::paced_graph(std::vector<costed_task> tasks) : tasks_(std::move(tasks)), ended_(tasks_.size()) {}

void paced_graph::run_task(std::size_t id, std::size_t worker) {
  const deadline end(tasks_.at(id).seconds.at(worker));
  for (const costed_task::input& input : tasks_[id].inputs) {
    if (ended_[input.from] > 0) continue;
    throw wrong_result("task " + std::to_string(id) + " started before task " + std::to_string(input.from) + " ended");
  }
  end.sleep();
  ++ended_[id];
}

void paced_graph::finish_epoch() {
  for (std::size_t id = 0; id < tasks_.size(); ++id) {
    if (const std::size_t runs = ended_[id].exchange(0); runs != 1) {
      throw wrong_result("task " + std::to_string(id) + " ran " + std::to_string(runs) + " times in one epoch");
    }
  }
}

}  // namespace yoke::bench
