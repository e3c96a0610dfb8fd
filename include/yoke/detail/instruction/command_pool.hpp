#pragma once

#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/util/capacity.hpp>
#include <yoke/detail/util/intrusive_queue.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <span>
#include <vector>

namespace yoke::detail {

/// Owns the commands and the order among those in flight. Commands are recycled, so a settled epoch allocates none.
class command_pool {
 public:
  [[nodiscard]] std::size_t in_flight() const { return in_flight_; }
  /// Nothing is in flight but prefetches.
  [[nodiscard]] bool is_idle() const { return in_flight_ == prefetches_; }

  /// In flight or not.
  [[nodiscard]] const std::deque<command>& all() const { return all_; }
  [[nodiscard]] std::deque<command>& all() { return all_; }

  /// The new commands, each after its predecessors. Whoever hands them to the back ends empties this.
  [[nodiscard]] intrusive_queue<command>& issued() { return issued_; }

  /// Puts an instruction in flight, after the commands that its operands conflict with. A throw changes nothing.
  command& issue(const instruction& step, std::span<const operand> operands) {
    if (free_.empty()) free_.push_front(all_.emplace_back());
    command& next = free_.front();
    try {
      next.step_ = step;
      next.held.reserve(operands.size());
      for (const operand& each : operands) record_use(next, each);
    } catch (...) {
      withdraw(next, operands);
      throw;
    }
    for (const operand& each : operands) hold(next, each);
    issued_.push_back(*free_.pop_front());
    ++in_flight_;
    prefetches_ += step.is_prefetch ? 1 : 0;
    return next;
  }

  /// A throw changes nothing.
  static void order(command& earlier, command& later, bool host_reads = false) {
    const auto known = std::ranges::find(later.after, &earlier, &predecessor::earlier);
    if (known != later.after.end()) {
      known->host_reads = known->host_reads || host_reads;
      return;
    }
    reserve_one_more(earlier.before);
    later.after.push_back({&earlier, host_reads});
    earlier.before.push_back(&later);
  }

  /// Takes `done` out of its successors' lists. Its own `before` stays until it is recycled.
  static void unlink(const command& done) noexcept {
    for (command* later : done.before) {
      std::erase_if(later->after, [&](const predecessor& link) { return link.earlier == &done; });
    }
  }

  void recycle(command& done) noexcept {
    done.before.clear();
    done.held.clear();
    done.token.reset();
    done.result.reset();
    done.part_of = nullptr;
    done.submitted = done.follows_loss = false;
    free_.push_front(done);
    --in_flight_;
    prefetches_ -= done.step().is_prefetch ? 1 : 0;
  }

 private:
  /// Conflicts are judged for the whole replica, so a row has one version at a time in each memory.
  static void record_use(command& by, const operand& touched) {
    std::vector<use>& uses = touched.place->at->uses;
    for (const range rows : unwrap(touched.window, touched.buffer->rows())) {
      if (rows.empty()) continue;
      for (const use& other : uses) {
        const bool commute = (other.kind == touched.kind && touched.kind != use_kind::write) ||
                             (touched.shared_within != nullptr && other.by->step().job == touched.shared_within);
        if (other.by != &by && !commute && overlap(other.rows, rows)) order(*other.by, by, touched.on_host);
      }
      uses.push_back({&by, rows, touched.kind});
    }
  }

  static void hold(command& by, const operand& touched) {
    ++touched.place->users;
    touched.place->last_used = touched.buffer->epochs();
    by.held.push_back({touched.buffer, touched.place, touched.kind == use_kind::read ? range{} : touched.window});
  }

  static void withdraw(command& unissued, std::span<const operand> operands) noexcept {
    for (const operand& each : operands)
      std::erase_if(each.place->at->uses, [&](const use& entry) { return entry.by == &unissued; });
    for (const predecessor& link : unissued.after) std::erase(link.earlier->before, &unissued);
    unissued.after.clear();
  }

  std::deque<command> all_;
  intrusive_queue<command> free_;
  intrusive_queue<command> issued_;
  std::size_t in_flight_ = 0;
  std::size_t prefetches_ = 0;  // Among those.
};

}  // namespace yoke::detail
