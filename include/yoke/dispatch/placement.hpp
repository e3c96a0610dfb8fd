#pragma once

#include <yoke/dispatch/board.hpp>
#include <yoke/dispatch/feeder.hpp>
#include <yoke/dispatch/forecast.hpp>
#include <yoke/dispatch/workload.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <vector>

namespace yoke::detail {

/// Puts each ready unsplit task on the device where it will end soonest, copies included.
class placer {
 public:
  placer(const workload& work, board& state, const forecast& outlooks, feeder& supply)
      : work_(&work), board_(&state), forecast_(&outlooks), feeder_(&supply) {}

  /// A task whose best device is busy stays in the list, and holds its place there only for this call.
  void place_ready() {
    std::deque<std::size_t>& ready = board_->ready;
    if (ready.empty()) return;
    promised_.assign(work_->devices(), 0.0);
    for (std::size_t waiting = 0; waiting < std::min(ready.size(), 4 * work_->devices());) {
      const std::size_t id = ready[waiting];
      const std::size_t device = best_device(id);
      if (promised_[device] == 0 && feeder_->hungry(device) && feeder_->issue_unsplit(id, device)) {
        board_->tasks[id].unissued = 0;
        ready.erase(ready.begin() + static_cast<std::ptrdiff_t>(waiting));
      } else {
        promised_[device] += seconds_on(id, device);
        ++waiting;
      }
    }
  }

 private:
  [[nodiscard]] std::size_t best_device(std::size_t id) const {
    std::size_t best = 0;
    double best_end = forever;
    for (std::size_t device = work_->devices(); device-- > 0;) {
      if (!work_->fit.allowed[id][device]) continue;
      const auto untimed =
          static_cast<double>(std::ranges::count(work_->host.devices[device].in_flight, 0.0, &batch::seconds));
      const double end =
          forecast_->of(device).free_at + untimed * first_guess + promised_[device] + seconds_on(id, device);
      if (end > best_end) continue;
      best = device;
      best_end = end;
    }
    return best;
  }

  /// A device that has not run the task is thought well of, so that it gets one try.
  [[nodiscard]] double seconds_on(std::size_t id, std::size_t device) const {
    const task_model& model = work_->model(id);
    const double fetch = work_->fetch_seconds(id, device, {0, 1});
    if (model.on[device].has_rate()) return work_->compute_seconds(id, device, {0, 1}) + fetch;
    double best = forever;
    for (const task_cost& cost : model.on) {
      if (cost.has_rate()) best = std::min(best, cost.model_rate());
    }
    return (best == forever ? first_guess : best / 2) + fetch;
  }

  static constexpr double first_guess = 100e-6;

  const workload* work_;
  board* board_;
  const forecast* forecast_;
  feeder* feeder_;
  std::vector<double> promised_;
};

}  // namespace yoke::detail
