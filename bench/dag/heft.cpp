#include "dag/heft.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>
#include <utility>

namespace yoke::bench {
namespace {

using slot = heft_schedule::slot;

/// When one device is busy.
class timetable {
 public:
  /// The start of the first gap of that length, from `ready` on.
  [[nodiscard]] double earliest_start(double ready, double seconds) const {
    for (const auto& [start, end] : busy_) {
      if (ready + seconds <= start) break;
      ready = std::max(ready, end);
    }
    return ready;
  }

  void book(const slot& taken) { busy_.emplace(taken.start, taken.end); }

 private:
  std::set<std::pair<double, double>> busy_;
};

double inputs_arrive(const costed_task& task, std::size_t device, const std::vector<slot>& slots) {
  double last = 0;
  for (const auto& [from, copy_seconds] : task.inputs) {
    last = std::max(last, slots[from].end + (slots[from].device == device ? 0 : copy_seconds));
  }
  return last;
}

/// Ties keep their order, so that a task which costs nothing still comes before its readers.
std::vector<std::size_t> by_falling_rank(const std::vector<double>& ranks) {
  std::vector<std::size_t> order(ranks.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::ranges::sort(order, {}, [&](std::size_t id) { return std::pair(-ranks[id], id); });
  return order;
}

}  // namespace

std::vector<double> upward_ranks(const std::vector<costed_task>& tasks) {
  std::vector<double> ranks(tasks.size());
  for (std::size_t id = tasks.size(); id-- > 0;) {
    const std::vector<double>& seconds = tasks[id].seconds;
    ranks[id] += std::accumulate(seconds.begin(), seconds.end(), 0.0) / static_cast<double>(seconds.size());
    for (const auto& [from, copy_seconds] : tasks[id].inputs) {
      ranks[from] = std::max(ranks[from], copy_seconds + ranks[id]);
    }
  }
  return ranks;
}

heft_schedule schedule_by_heft(const std::vector<costed_task>& tasks) {
  heft_schedule result{std::vector<slot>(tasks.size())};
  std::vector<timetable> devices(tasks.empty() ? 0 : tasks.front().seconds.size());
  for (const std::size_t id : by_falling_rank(upward_ranks(tasks))) {
    slot best{.end = std::numeric_limits<double>::infinity()};
    for (std::size_t device = 0; device < devices.size(); ++device) {
      const double seconds = tasks[id].seconds[device];
      const double start = devices[device].earliest_start(inputs_arrive(tasks[id], device, result.slots), seconds);
      if (start + seconds < best.end) best = {device, start, start + seconds};
    }
    devices[best.device].book(best);
    result.slots[id] = best;
    result.makespan = std::max(result.makespan, best.end);
  }
  return result;
}

}  // namespace yoke::bench
