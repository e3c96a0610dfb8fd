#pragma once

#include <yoke/detail/backend/simulated/host_model.hpp>
#include <yoke/detail/backend/simulated/scenario.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <random>

namespace yoke::detail {

/// The host of a scenario file: each device has one latency, to a command's start and again from its end.
class scenario_host final : public host_model {
 public:
  scenario_host(const simulated_hardware& truth, event_queue& queue, const harshness& harsh)
      : host_model(truth, queue), truth_(&truth), harsh_(harsh), random_(harsh.seed) {}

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
    events.at(done.end + latency_of(done) + harsh_.completion_seconds, [this, &done] {
      constexpr double least_error = -0.9;  // A duration stays positive.
      const double error = harsh_.noise > 0 ? std::max(harsh_.noise * normal(), least_error) : 0;
      hear_of(done, done.start, done.end + (done.end - done.start) * error);
    });
  }

  /// The standard distributions differ between libraries, and a sum of twelve uniform numbers does not.
  double normal() {
    double sum = -6;
    for (int i = 0; i < 12; ++i) sum += std::ldexp(static_cast<double>(random_() >> 11U), -53);
    return sum;
  }

  const simulated_hardware* truth_;
  harshness harsh_;
  std::mt19937_64 random_;
  double submitter_free_at_ = 0;
};

}  // namespace yoke::detail
