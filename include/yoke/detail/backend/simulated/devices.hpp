#pragma once

#include <yoke/detail/backend/simulated/event_queue.hpp>
#include <yoke/detail/backend/simulated/processor.hpp>
#include <yoke/detail/backend/simulated/scenario.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

namespace yoke::detail {

struct item_cost {
  double seconds = 0;    ///< At speed 1, with all of its occupancy.
  double occupancy = 1;  ///< The part of a device that it fills.
};

/// The truth about some simulated devices.
struct simulated_hardware {
  std::vector<scenario_device> devices;
  double peer_bytes_per_second = 0;
  std::function<item_cost(const instruction&)> cost_of;
  double between_streams = 0;  ///< From a command's end to the start of what waits for it on another stream.
  bool stretch = false;        ///< Items that overfill a device share it, and do not queue.
};

/// A command on a simulated device. It is the command's token.
struct simulated_operation {
  command* subject = nullptr;             ///< Null in a replay.
  const instruction* recorded = nullptr;  ///< Null otherwise.
  std::size_t stream = 0;
  std::size_t calls = 1;  ///< Kernels or copies. Each has the device's fixed cost.

  double ready = 0;  ///< When it could have started, had the device been free.
  double start = 0;
  double end = 0;
  bool has_ended = false;
  std::size_t waits = 1;  ///< Its predecessors, and its own arrival.
  std::vector<simulated_operation*> successors;

  [[nodiscard]] const instruction& step() const { return subject != nullptr ? subject->step() : *recorded; }

  /// Before it is enqueued.
  void follow(simulated_operation& earlier) {
    if (earlier.has_ended) return;
    earlier.successors.push_back(this);
    ++waits;
  }

  [[nodiscard]] bool shares_stream_with(const simulated_operation& other) const {
    return stream == other.stream && step().device == other.step().device;
  }
};

/// Streams, copy engines and processors in virtual time. The same commands give the same times.
class simulated_devices {
 public:
  simulated_devices(const simulated_hardware& truth, event_queue& events,
                    std::function<void(simulated_operation&)> on_end)
      : truth_(&truth), events_(&events), on_end_(std::move(on_end)) {
    for (const scenario_device& each : truth.devices) devices_.emplace_back(each);
  }

  /// Takes its place on its stream, behind its predecessors. It starts no sooner than arrive() is called.
  void enqueue(simulated_operation& added) {
    if (added.subject != nullptr) {
      for (const predecessor& link : added.subject->after)
        added.follow(*static_cast<simulated_operation*>(link.earlier->token.get()));
    }
    stream_of(added).push_back(&added);
  }

  void arrive(simulated_operation& next) { release(next); }

 private:
  using operation = simulated_operation;

  static constexpr double local_bytes_per_second = 500e9;

  struct device {
    explicit device(const scenario_device& truth) : spec(&truth), processor(truth.speed) {}

    const scenario_device* spec;
    simulated_processor<operation*> processor;
    std::array<std::deque<operation*>, gpu_streams::count> streams;
    std::deque<operation*> waiting_items;
    bool copying_in = false;
    bool copying_out = false;
    std::uint64_t forecasts = 0;  // Of its next item's end. Only the latest holds.
  };

  std::deque<operation*>& stream_of(const operation& which) {
    return devices_[which.step().device].streams[which.stream];
  }

  void release(operation& next) {
    if (--next.waits == 0 && stream_of(next).front() == &next) queue_for_engine(next);
  }

  void queue_for_engine(operation& next) {
    next.ready = events_->now();
    if (next.step().crosses_link()) {
      waiting_copies_.push_back(&next);
      start_copies();
    } else {
      devices_[next.step().device].waiting_items.push_back(&next);
      start_items(devices_[next.step().device]);
    }
  }

  void start_items(device& on) {
    for (; !on.waiting_items.empty(); on.waiting_items.pop_front()) {
      operation& next = *on.waiting_items.front();
      const bool is_item = next.step().what == action::run;
      const item_cost cost = is_item ? truth_->cost_of(next.step()) : item_cost{};
      if (!truth_->stretch && !on.processor.has_room_for(cost.occupancy)) break;
      next.start = events_->now();
      const double moving = is_item ? 0 : static_cast<double>(next.step().bytes) / local_bytes_per_second;
      const double fixed = on.spec->fixed * static_cast<double>(next.calls) + moving;
      on.processor.start(&next, next.start, fixed, cost.seconds, cost.occupancy);
    }
    const std::uint64_t forecast = ++on.forecasts;
    const double end = on.processor.next_end();
    if (is_forever(end)) return;
    events_->at(std::max(end, events_->now()), [this, &on, forecast] {
      if (forecast != on.forecasts) return;
      finish(*on.processor.finish_next());
      start_items(on);
    });
  }

  void hold_links(const instruction& copy, bool held) {
    if (copy.what != action::download) devices_[copy.device].copying_in = held;
    if (copy.what != action::upload) devices_[copy.source_device].copying_out = held;
  }

  void start_copies() {
    std::erase_if(waiting_copies_, [&](operation* next) {
      const instruction& copy = next->step();
      if (copy.what != action::download && devices_[copy.device].copying_in) return false;
      if (copy.what != action::upload && devices_[copy.source_device].copying_out) return false;
      hold_links(copy, true);
      const scenario_device& own = *devices_[copy.device].spec;
      const bool peer = copy.what == action::peer;
      const double fixed = peer ? std::max(own.fixed, devices_[copy.source_device].spec->fixed) : own.fixed;
      const double rate = peer || !own.memory ? truth_->peer_bytes_per_second : own.memory->link_bytes_per_second;
      next->start = events_->now();
      events_->at(next->start + fixed * static_cast<double>(next->calls) + static_cast<double>(copy.bytes) / rate,
                  [this, next] { end_copy(*next); });
      return true;
    });
  }

  void end_copy(operation& done) {
    hold_links(done.step(), false);
    start_copies();
    finish(done);
  }

  void finish(operation& done) {
    done.has_ended = true;
    done.end = events_->now();
    on_end_(done);
    auto& stream = stream_of(done);
    stream.pop_front();
    if (!stream.empty() && stream.front()->waits == 0) queue_for_engine(*stream.front());
    for (operation* later : done.successors) {
      if (truth_->between_streams == 0 || later->shares_stream_with(done)) {
        release(*later);
      } else {
        events_->after(truth_->between_streams, [this, later] { release(*later); });
      }
    }
  }

  const simulated_hardware* truth_;
  event_queue* events_;
  std::function<void(operation&)> on_end_;
  std::deque<device> devices_;
  std::vector<operation*> waiting_copies_;
};

}  // namespace yoke::detail
