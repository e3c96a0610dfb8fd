#pragma once

#include <yoke/detail/backend/simulated/processor.hpp>
#include <yoke/detail/backend/simulated/scenario.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <random>
#include <tuple>
#include <vector>

namespace yoke::detail {

/// Simulated devices in virtual time: streams, copy engines and processors. The same commands give the same times.
class simulated_world {
 public:
  static constexpr std::size_t lanes = 16;
  static constexpr std::size_t upload_stream = lanes;
  static constexpr std::size_t download_stream = lanes + 1;
  static constexpr std::size_t local_stream = lanes + 2;

  struct completion {
    command* done = nullptr;
    double start = 0;  ///< The truth. `reported` is what the dispatcher is told.
    double end = 0;
    outcome reported;
  };

  simulated_world(const scenario& truth, const harshness& harsh) : truth_(&truth), harsh_(harsh), random_(harsh.seed) {
    for (const scenario_device& each : truth.devices) devices_.emplace_back(each);
  }

  [[nodiscard]] double now() const { return now_; }

  static std::size_t stream_of(const command& which) {
    switch (which.what) {
      case action::run: return which.lane;
      case action::download: return download_stream;
      case action::upload:
      case action::peer: return upload_stream;
      default: return local_stream;
    }
  }

  /// An item's task has its scenario_task as its body.
  void submit(command& next) {
    const auto added = std::make_shared<operation>(&next);
    next.token = added;
    for (const predecessor& link : next.after) {
      auto& earlier = *static_cast<operation*>(link.earlier->token.get());
      if (earlier.ended) continue;
      earlier.successors.push_back(added.get());
      ++added->waits;
    }
    devices_[next.device].streams[stream_of(next)].push_back(added.get());
    submitter_free_at_ = std::max(submitter_free_at_, now_) + harsh_.submit_seconds;
    schedule(submitter_free_at_ + devices_[next.device].spec->latency, event::arrives, added.get());
  }

  /// Advances the time until the host hears of a command's end. Nothing when the deadline comes first.
  std::optional<completion> next_completion(double deadline) {
    while (!events_.empty() && events_.top().at <= deadline) {
      const event next = events_.top();
      events_.pop();
      if (next.what == event::processor_done && next.number != devices_[next.device].current_wake_up) continue;
      now_ = next.at;
      switch (next.what) {
        case event::arrives: release(*next.subject); break;
        case event::copy_done: end_copy(*next.subject); break;
        case event::processor_done: end_item(next.device); break;
        case event::known: return report(*next.subject);
      }
    }
    if (is_forever(deadline)) throw error("the simulated devices have stalled; this is a fault in yoke");
    now_ = std::max(now_, deadline);
    return std::nullopt;
  }

 private:
  struct operation {
    explicit operation(command* subject) : what(subject) {}

    command* what;
    std::size_t waits = 1;  // Its predecessors, and its own arrival.
    std::vector<operation*> successors;
    bool ended = false;
    double start = 0;
    double end = 0;
  };

  struct device {
    explicit device(const scenario_device& truth) : spec(&truth), processor(truth.speed) {}

    const scenario_device* spec;
    simulated_processor<operation*> processor;
    std::array<std::deque<operation*>, local_stream + 1> streams;
    std::deque<operation*> waiting_items;
    bool copying_in = false;
    bool copying_out = false;
    std::uint64_t current_wake_up = 0;
  };

  struct event {
    enum kind : std::uint8_t { arrives, copy_done, processor_done, known };

    double at = 0;
    std::uint64_t number = 0;
    kind what = arrives;
    operation* subject = nullptr;
    std::size_t device = 0;

    bool operator>(const event& other) const { return std::tie(at, number) > std::tie(other.at, other.number); }
  };

  /// A fused task fills a device as its first member does.
  static const scenario_task& task_of(const task& job) {
    return *static_cast<const scenario_task*>((job.members.empty() ? job : *job.members.front().job).body.get());
  }

  /// At speed 1.
  [[nodiscard]] double seconds_for(const task& job, range indices, std::size_t on) const {
    const auto own_seconds = [&](const scenario_task& truth, range part) {
      return truth.cost(part, truth_->size) / (truth.occupancy * (truth.affinity.empty() ? 1 : truth.affinity[on]));
    };
    double seconds = job.members.empty() ? own_seconds(task_of(job), indices) : 0;
    for (const fused_member& member : job.members) seconds += own_seconds(task_of(*member.job), member.job->indices());
    return seconds;
  }

  void schedule(double at, event::kind what, operation* subject, std::size_t on = 0) {
    events_.push({at, ++events_made_, what, subject, on});
  }

  void release(operation& next) {
    if (--next.waits == 0 && devices_[next.what->device].streams[stream_of(*next.what)].front() == &next)
      queue_for_engine(next);
  }

  void queue_for_engine(operation& next) {
    const std::size_t stream = stream_of(*next.what);
    if (stream == upload_stream || stream == download_stream) {
      waiting_copies_.push_back(&next);
      start_copies();
    } else {
      devices_[next.what->device].waiting_items.push_back(&next);
      start_items(next.what->device);
    }
  }

  void start_items(std::size_t on) {
    constexpr double local_bytes_per_second = 500e9;
    device& host = devices_[on];
    for (; !host.waiting_items.empty(); host.waiting_items.pop_front()) {
      operation& next = *host.waiting_items.front();
      const command& item = *next.what;
      const double occupancy = item.what == action::run ? task_of(*item.job).occupancy : 1;
      if (!harsh_.stretch && !host.processor.has_room_for(occupancy)) break;
      next.start = now_;
      if (item.what == action::run) {
        host.processor.start(&next, now_, host.spec->fixed, seconds_for(*item.job, item.indices, on), occupancy);
      } else {
        host.processor.start(&next, now_, host.spec->fixed + static_cast<double>(item.bytes) / local_bytes_per_second,
                             0, 1);
      }
    }
    const double at = host.processor.next_end();
    if (!is_forever(at)) schedule(std::max(at, now_), event::processor_done, nullptr, on);
    host.current_wake_up = is_forever(at) ? 0 : events_made_;
  }

  void end_item(std::size_t on) {
    end(*devices_[on].processor.finish_next());
    start_items(on);
  }

  void hold_links(const command& copy, bool held) {
    if (copy.what != action::download) devices_[copy.device].copying_in = held;
    if (copy.what != action::upload) devices_[copy.source_device].copying_out = held;
  }

  void start_copies() {
    std::erase_if(waiting_copies_, [&](operation* next) {
      const command& copy = *next->what;
      if (copy.what != action::download && devices_[copy.device].copying_in) return false;
      if (copy.what != action::upload && devices_[copy.source_device].copying_out) return false;
      hold_links(copy, true);
      const scenario_device& own = *devices_[copy.device].spec;
      const bool peer = copy.what == action::peer;
      const double fixed = peer ? std::max(own.fixed, devices_[copy.source_device].spec->fixed) : own.fixed;
      const double rate = peer || !own.memory ? truth_->peer_bytes_per_second : own.memory->link_bytes_per_second;
      next->start = now_;
      schedule(now_ + fixed + static_cast<double>(copy.bytes) / rate, event::copy_done, next);
      return true;
    });
  }

  void end_copy(operation& done) {
    hold_links(*done.what, false);
    start_copies();
    end(done);
  }

  void end(operation& done) {
    done.ended = true;
    done.end = now_;
    device& host = devices_[done.what->device];
    schedule(now_ + host.spec->latency + harsh_.completion_seconds, event::known, &done);
    auto& stream = host.streams[stream_of(*done.what)];
    stream.pop_front();
    if (!stream.empty() && stream.front()->waits == 0) queue_for_engine(*stream.front());
    for (operation* later : done.successors) release(*later);
  }

  completion report(const operation& done) {
    const double error = harsh_.noise > 0 ? std::max(harsh_.noise * normal(), -0.9) : 0;
    return {done.what, done.start, done.end, {done.start, done.end + (done.end - done.start) * error, nullptr, false}};
  }

  /// The standard distributions differ between libraries, and a sum of twelve uniform numbers does not.
  double normal() {
    double sum = -6;
    for (int i = 0; i < 12; ++i) sum += std::ldexp(static_cast<double>(random_() >> 11U), -53);
    return sum;
  }

  const scenario* truth_;
  harshness harsh_;
  std::mt19937_64 random_;
  std::deque<device> devices_;
  std::vector<operation*> waiting_copies_;
  std::priority_queue<event, std::vector<event>, std::greater<>> events_;
  std::uint64_t events_made_ = 0;
  double now_ = 0;
  double submitter_free_at_ = 0;
};

}  // namespace yoke::detail
