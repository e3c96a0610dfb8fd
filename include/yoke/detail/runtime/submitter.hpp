#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Passes issued commands to the back ends, each as soon as its back end can keep it in order. It allocates nothing.
class submitter {
 public:
  submitter(device_table& table, std::vector<backend*> backends)
      : candidates_(&table.commands.issued()), backends_(std::move(backends)) {
    for (std::size_t to = 0; to < backends_.size(); ++to) {
      for (std::size_t from = 0; from < backends_.size(); ++from) {
        if (from != to && backends_[to]->connect(*backends_[from])) table.copies.allow_peer_copies(from, to);
      }
    }
  }

  /// `earlier` has been submitted, or has ended.
  void reconsider_after(const command& earlier) noexcept {
    for (command* later : earlier.before) {
      if (!later->submitted && !later->result && !later->is_queued()) candidates_->push_back(*later);
    }
  }

  /// Calls `fail(command, cause)` for one that its back end could not take. Its successors wait until it has retired.
  template <class Fail>
  void submit_ready(Fail fail) {
    while (command* const next = candidates_->pop_front()) {
      backend& target = backend_of(*next);
      const auto keeps_order = [&](const predecessor& link) {
        return link.earlier->submitted && !link.host_reads && target.can_follow(backend_of(*link.earlier));
      };
      if (!std::ranges::all_of(next->after, keeps_order)) continue;
      try {
        // Its positions may be what was lost, and it would then write anywhere.
        if (next->follows_loss && next->step().moves_pieces()) throw error("rows were lost before they were packed");
        target.submit(*next);
      } catch (...) {
        fail(*next, std::current_exception());
        continue;
      }
      next->submitted = true;
      reconsider_after(*next);
    }
  }

 private:
  [[nodiscard]] backend& backend_of(const command& which) const { return *backends_[which.step().device]; }

  intrusive_queue<command>* candidates_;
  std::vector<backend*> backends_;
};

}  // namespace yoke::detail
