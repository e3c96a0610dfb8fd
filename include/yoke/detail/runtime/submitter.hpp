#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/schedule/dispatcher.hpp>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Passes a dispatcher's commands to the back ends, each as soon as its back end can keep it in order.
class submitter {
 public:
  submitter(device_table& host, std::vector<backend*> backends) : host_(&host), backends_(std::move(backends)) {
    for (std::size_t to = 0; to < backends_.size(); ++to) {
      for (std::size_t from = 0; from < backends_.size(); ++from) {
        if (from != to && backends_[to]->connect(*backends_[from])) host.copies.allow_peer_copies(from, to);
      }
    }
  }

  /// Call submit_ready() next.
  void complete(dispatcher& schedule, command& done, outcome result, double now) {
    schedule.complete(done, std::move(result), now, [&](const command& retired) { reconsider_after(retired); });
  }

  void submit_ready() {
    std::vector<command*>& issued = host_->commands.issued();
    candidates_.insert(candidates_.end(), issued.begin(), issued.end());
    issued.clear();
    for (std::size_t i = 0; i < candidates_.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows meanwhile
      command& next = *candidates_[i];
      backend& target = *backends_[next.device];
      const auto keeps_order = [&](const predecessor& link) {
        return link.earlier->submitted && !link.host_reads && target.can_follow(*backends_[link.earlier->device]);
      };
      if (next.submitted || !std::ranges::all_of(next.after, keeps_order)) continue;
      next.submitted = true;
      target.submit(next);
      reconsider_after(next);
    }
    candidates_.clear();
  }

 private:
  void reconsider_after(const command& earlier) {
    for (command* later : earlier.before) {
      if (!later->submitted) candidates_.push_back(later);
    }
  }

  device_table* host_;
  std::vector<backend*> backends_;
  std::vector<command*> candidates_;
};

}  // namespace yoke::detail
