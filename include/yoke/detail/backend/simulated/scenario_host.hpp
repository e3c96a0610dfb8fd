#pragma once

#include <yoke/detail/backend/simulated/host_model.hpp>
#include <yoke/detail/backend/simulated/scenario.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>

namespace yoke::detail {

/// The host of a scenario file: each device has one latency, to a command's start and again from its end.
class scenario_host final : public host_model {
 public:
  scenario_host(const simulated_hardware& truth, event_queue& queue, const harshness& harsh)
      : host_model(truth, queue), truth_(&truth), harsh_(harsh) {}

  /// A scenario's device has one stream for all copies in.
  static std::size_t stream_of(const instruction& step) {
    return step.what == action::peer ? gpu_streams::uploads : gpu_streams::of(step);
  }

  void submit(command& next) override {
    const auto added =
        std::make_shared<simulated_operation>(simulated_operation{.subject = &next, .stream = stream_of(next.step())});
    next.token = added;
    devices.enqueue(*added);
    submitter_free_at_ = std::max(submitter_free_at_, events.now()) + harsh_.submit_seconds;
    events.at(submitter_free_at_ + latency_of(*added), [this, subject = added.get()] { devices.arrive(*subject); });
  }

 private:
  [[nodiscard]] double latency_of(const simulated_operation& which) const {
    return truth_->devices[which.step().device].latency;
  }

  void ended(simulated_operation& done) override {
    events.at(done.end + latency_of(done) + harsh_.completion_seconds,
              [this, &done] { hear_of(done, done.start, done.end); });
  }

  const simulated_hardware* truth_;
  harshness harsh_;
  double submitter_free_at_ = 0;
};

}  // namespace yoke::detail
