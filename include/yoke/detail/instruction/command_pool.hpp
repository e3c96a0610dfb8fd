#pragma once

#include <yoke/detail/memory/command.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <vector>

namespace yoke::detail {

/// Owns the commands and the order among those in flight. Commands are recycled, so a settled epoch allocates none.
class command_pool {
 public:
  [[nodiscard]] std::size_t in_flight() const { return all_.size() - free_.size(); }

  /// In flight or not.
  [[nodiscard]] const std::deque<command>& all() const { return all_; }

  /// The new commands, each after its predecessors. Whoever hands them to the back ends empties this.
  [[nodiscard]] std::vector<command*>& issued() { return issued_; }

  command& issue(action what, std::size_t device) {
    if (free_.empty()) free_.push_back(&all_.emplace_back());
    command& next = *free_.back();
    issued_.push_back(&next);
    free_.pop_back();
    next.what = what;
    next.device = device;
    return next;
  }

  static void order(command& earlier, command& later, bool host_reads = false) {
    const auto known = std::ranges::find(later.after, &earlier, &predecessor::earlier);
    if (known != later.after.end()) {
      known->host_reads = known->host_reads || host_reads;
      return;
    }
    later.after.push_back({&earlier, host_reads});
    earlier.before.push_back(&later);
  }

  /// Takes `done` out of its successors' lists. Its own `before` stays until it is recycled.
  static void unlink(const command& done) {
    for (command* later : done.before) {
      std::erase_if(later->after, [&](const predecessor& link) { return link.earlier == &done; });
    }
  }

  void recycle(command& done) {
    done.bindings.clear();
    done.before.clear();
    done.held.clear();
    done.token.reset();
    done.result.reset();
    done.job = nullptr;
    done.part_of = nullptr;
    done.host = nullptr;
    done.from = nullptr;
    done.submitted = done.follows_loss = false;
    free_.push_back(&done);
  }

 private:
  std::deque<command> all_;
  std::vector<command*> free_;
  std::vector<command*> issued_;
};

}  // namespace yoke::detail
