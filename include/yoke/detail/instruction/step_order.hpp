#pragma once

#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/region/region_map.hpp>
#include <yoke/detail/region/window.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Finds the edges of a recording whose steps have their threads and streams: those that follow from their operands,
/// besides any that they have already, less all that the others imply. Each edge that is left costs an event or a wait.
class step_order {
 public:
  static void complete(recording& script) {
    step_order order(script.steps);
    // The edges from one pass to the next show in a second one.
    const std::size_t passes = script.chains ? 2 : 1;
    for (std::size_t number = 0; number < passes * script.steps.size(); ++number) order.add(number);
    order.keep_last_pass(passes - 1);
  }

 private:
  /// The latest steps that have touched some rows, which commute with each other, and those that they follow.
  struct last_users {
    use_kind kind = use_kind::write;
    std::vector<std::size_t> latest;
    std::vector<std::size_t> earlier;
    const task* shared_within = nullptr;

    void add(const operand& used, std::size_t number) {
      const use_kind own = used.shared_within != nullptr ? use_kind::write : used.kind;
      const bool commutes =
          used.shared_within != nullptr ? shared_within == used.shared_within : kind == own && own != use_kind::write;
      if (!commutes) *this = {own, {}, std::move(latest), used.shared_within};
      latest.push_back(number);
    }
  };

  /// For each queue, how many steps come before the first of its own that may not have ended.
  using vector_clock = std::vector<std::size_t>;

  explicit step_order(std::vector<recorded_step>& steps) : steps_(&steps) {
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> queues;
    for (const recorded_step& step : steps)
      queue_of_.push_back(queues.try_emplace({step.thread, step.stream}, queues.size()).first->second);
    by_queue_.assign(queues.size(), vector_clock(queues.size()));
  }

  [[nodiscard]] recorded_step& step_at(std::size_t number) const { return (*steps_)[number % steps_->size()]; }
  [[nodiscard]] std::size_t queue_at(std::size_t number) const { return queue_of_[number % steps_->size()]; }

  void add(std::size_t number) {
    std::vector<std::size_t> wanted = conflicts(number);
    for (const std::size_t stated : step_at(number).after) wanted.push_back(number - number % steps_->size() + stated);
    if (step_at(number).what.what == action::run) follow_last_pass(number, wanted);
    std::ranges::sort(wanted, std::greater<>());

    vector_clock& known = by_queue_[queue_at(number)];
    std::vector<std::size_t>& needed = edges_.emplace_back();
    for (const std::size_t earlier : wanted) {
      if (earlier < known[queue_at(earlier)]) continue;
      needed.push_back(earlier);
      for (std::size_t queue = 0; queue < known.size(); ++queue)
        known[queue] = std::max(known[queue], at_end_[earlier][queue]);
    }
    known[queue_at(number)] = number + 1;
    at_end_.push_back(known);
  }

  /// A pass's items end before the next one's start, since bodies may use memory that no access names.
  void follow_last_pass(std::size_t number, std::vector<std::size_t>& wanted) {
    if (number < steps_->size()) {
      last_items_[queue_at(number)] = number;
      return;
    }
    for (const auto& [queue, item] : last_items_) wanted.push_back(item);
  }

  std::vector<std::size_t> conflicts(std::size_t number) {
    recorded_step& step = step_at(number);
    std::vector<std::size_t> found;
    for (const operand& each : step.operands) {
      const bool reads_host = each.kind == use_kind::read && !each.place->at->memory;
      const auto add_user = [&](range /*rows*/, last_users& users) {
        users.add(each, number);
        for (const std::size_t earlier : users.earlier) {
          if (earlier == number) continue;
          found.push_back(earlier);
          step.sources.push_back(earlier % steps_->size());
          if (reads_host && step_at(earlier).on_gpu) step.reads_download = true;
        }
      };
      for (const range rows : unwrap(each.window, each.buffer->rows())) users_[each.place->at].update(rows, add_user);
    }
    return found;
  }

  void keep_last_pass(std::size_t pass) {
    const std::size_t first = pass * steps_->size();
    for (std::size_t number = first; number < edges_.size(); ++number) {
      recorded_step& step = step_at(number);
      step.after.clear();
      for (const std::size_t earlier : edges_[number])
        (earlier >= first ? step.after : step.after_previous).push_back(earlier % steps_->size());
    }
  }

  std::vector<recorded_step>* steps_;
  std::vector<std::size_t> queue_of_;  // By step. A queue is a stream, or a thread that has none.
  std::map<const replica*, region_map<last_users>> users_;
  std::map<std::size_t, std::size_t> last_items_;  // Of the first pass, by queue.
  std::vector<vector_clock> by_queue_;
  std::vector<vector_clock> at_end_;  // By number, as is the next.
  std::vector<std::vector<std::size_t>> edges_;
};

}  // namespace yoke::detail
