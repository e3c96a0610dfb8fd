#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/host/host_lane.hpp>
#include <yoke/detail/graph/fused_task.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <map>
#include <memory>
#include <queue>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "conformance/random.hpp"
#include "virtual_memory.hpp"

// Devices that move real bytes and run real bodies, on one thread and in virtual time.
namespace seeded {

using yoke::detail::action;
using yoke::detail::command;
using yoke::detail::instruction;

inline double fraction(conformance::random& dice) { return static_cast<double>(dice.next() >> 11U) * 0x1p-53; }

/// Folds everything that happens in a trial into one number.
struct digest {
  std::uint64_t value = 0;

  void add(std::uint64_t number) { value = conformance::mix(value + number + 1); }
};

struct device_plan {
  yoke::detail::device_traits traits;  ///< A device that queues ahead is a GPU, and can follow another.
  double slowdown = 1;
  double latency = 0;
  double fixed = 0;
  double seconds_per_byte = 0;
  bool has_peers = false;
};

struct machine_plan {
  std::vector<device_plan> devices;
  double seconds_per_index = 0;
  double noise = 0;         ///< The most that a time is off, as a part of it.
  bool is_erratic = false;  ///< Speeds jump, items stall, and news of them is late.
};

enum class fault : std::uint8_t { none, stop, body_throws, copy_fails, memory_taken, device_lost, all_lost };

/// What a body throws.
struct planted_error {};

/// Indices whose body has run.
struct ran_part {
  const yoke::detail::task* job = nullptr;
  yoke::range indices;
};

/// Keeps only the orders that backend.hpp promises. A command takes effect at any moment between its start and its
/// end, and the dispatcher hears of it later still.
class virtual_world {
 public:
  struct flight {
    command* order = nullptr;
    std::vector<std::shared_ptr<flight>> after;
    yoke::detail::outcome result;
    std::vector<std::byte> scalars;  ///< As they stood when it was submitted.
    bool tainted = false;            ///< It failed or was skipped, or follows one that was.
  };

  std::vector<ran_part> ran;  ///< Since somebody last cleared it.

  virtual_world(machine_plan plan, std::uint64_t seed, digest& record)
      : plan_(std::move(plan)), dice_(seed), record_(&record), paces_(plan_.devices.size(), 1) {}

  [[nodiscard]] const machine_plan& plan() const { return plan_; }
  [[nodiscard]] double now() const { return now_; }
  [[nodiscard]] bool idle() const { return events_.empty(); }
  [[nodiscard]] double next_time() const { return events_.top().time; }
  void advance_to(double time) { now_ = std::max(now_, time); }

  [[nodiscard]] virtual_memory* memory(std::size_t device) const {
    return static_cast<virtual_memory*>(plan_.devices[device].traits.memory.get());
  }

  /// It happens to the next command that it can happen to.
  void inflict(fault kind) { pending_ = kind; }

  /// Lost devices stay lost.
  void heal() {
    pending_ = fault::none;
    for (std::size_t device = 0; device < plan_.devices.size(); ++device) {
      if (memory(device) != nullptr) memory(device)->is_taken = false;
    }
  }

  void submit(command& next) {
    const instruction& order = next.step();
    const device_plan& device = plan_.devices[order.device];
    const auto posted = std::make_shared<flight>(flight{&next});
    double& stream_free_at = free_at_[{order.device, stream_of(order)}];
    double start = std::max(now_ + device.latency, stream_free_at);
    for (const yoke::detail::predecessor& link : next.after) {
      posted->after.push_back(std::static_pointer_cast<flight>(link.earlier->token));
      start = std::max(start, posted->after.back()->result.end);
    }
    const double seconds = duration_of(order);
    const double lateness = plan_.is_erratic && dice_.one_in(8) ? 5 * seconds : device.latency;
    posted->result.start = start;
    posted->result.end = stream_free_at = start + seconds;
    if (order.what == action::run) posted->scalars = scalars_of(order);
    next.token = posted;
    events_.push({start + seconds * fraction(dice_), ++events_made_, posted, false});
    events_.push({stream_free_at + lateness * fraction(dice_), ++events_made_, posted, true});
  }

  /// Goes on to the next event. Returns the command whose end is now known, if that is the event.
  std::shared_ptr<flight> step(bool cancelled) {
    const event next = events_.top();
    events_.pop();
    advance_to(next.time);
    const instruction& order = next.subject->order->step();
    const yoke::range rows = order.what == action::run ? order.indices : order.rows;
    for (const std::uint64_t fact : {std::bit_cast<std::uint64_t>(now_), order.device, stream_of(order), rows.begin})
      record_->add(fact);
    if (next.is_news) return next.subject;
    take_effect(*next.subject, cancelled);
    return nullptr;
  }

 private:
  friend class virtual_replay;

  struct event {
    double time = 0;
    std::size_t number = 0;
    std::shared_ptr<flight> subject;
    bool is_news = false;

    bool operator<(const event& other) const { return std::tie(time, number) > std::tie(other.time, other.number); }
  };

  [[nodiscard]] std::size_t stream_of(const instruction& order) const {
    constexpr std::size_t first_lane = 8;
    if (order.what == action::run) return first_lane + order.lane;
    const bool overlaps = plan_.devices[order.device].traits.copies_overlap || order.what == action::download;
    return overlaps ? static_cast<std::size_t>(order.what) : first_lane;
  }

  double duration_of(const instruction& order) {
    const device_plan& device = plan_.devices[order.device];
    double seconds = static_cast<double>(order.bytes) * device.seconds_per_byte;
    if (order.what == action::run) {
      if (plan_.is_erratic && dice_.one_in(30)) paces_[order.device] = dice_.pick({1.0, 1.0, 0.3, 4.0, 30.0});
      double work = order.job->members.empty() ? work_of(*order.job, order.indices.size(), order.device) : 0;
      for (const auto& member : order.job->members) work += work_of(*member.job, member.size, order.device);
      seconds = work * plan_.seconds_per_index * device.slowdown * paces_[order.device];
    }
    const double stall = plan_.is_erratic && dice_.one_in(100) ? 200 : 1;
    return (device.fixed + seconds) * stall * (1 + plan_.noise * (2 * fraction(dice_) - 1));
  }

  /// Tasks differ, and each suits some devices better than others.
  static double work_of(const yoke::detail::task& job, std::size_t indices, std::size_t device) {
    const std::uint64_t kind = conformance::mix(static_cast<std::uint64_t>(job.name.back()));
    const std::uint64_t affinity = 1 + conformance::mix(kind + device) % 3;
    return static_cast<double>((job.split ? indices : 1 + kind % 50) * (1 + kind % 4) * affinity);
  }

  static std::vector<std::byte> scalars_of(const instruction& item) {
    std::vector<std::byte> bytes;
    for (std::size_t i = 0; i < item.job->accesses.size(); ++i) {
      const yoke::detail::access& through = item.job->accesses[i];
      if (through.mode != yoke::detail::access_mode::value || item.bindings[i].is_device_value) continue;
      bytes.insert(bytes.end(), item.bindings[i].data, item.bindings[i].data + through.buffer->row_bytes());
    }
    return bytes;
  }

  bool strikes(fault kind) { return pending_ == kind && std::exchange(pending_, fault::none) == kind; }

  void take_effect(flight& next, bool cancelled) {
    const instruction& order = next.order->step();
    next.tainted = std::ranges::any_of(next.after, [](const auto& earlier) { return earlier->tainted; });
    next.after.clear();
    if (memory(order.device) != nullptr) harm(order.device);
    const bool source_is_lost = order.what == action::peer && memory(order.source_device)->lost();
    if (source_is_lost || (memory(order.device) != nullptr && memory(order.device)->lost()) ||
        (order.what != action::run && strikes(fault::copy_fails))) {
      if (order.what == action::download) std::memset(order.to, yoke::detail::poison_byte, order.bytes);
      next.result.error = std::make_exception_ptr(yoke::error("a device has failed"));
      next.result.data_lost = next.tainted = true;
    } else if (order.what != action::run) {
      copy(order);
    } else if (cancelled || next.tainted) {
      next.tainted = true;
    } else {
      run(next);
    }
  }

  void harm(std::size_t device) {
    if (strikes(fault::memory_taken)) memory(device)->is_taken = true;
    if (strikes(fault::device_lost)) memory(device)->lose();
    if (!strikes(fault::all_lost)) return;
    for (std::size_t each = 0; each < plan_.devices.size(); ++each) {
      if (memory(each) != nullptr) memory(each)->lose();
    }
  }

  void copy(const instruction& order) const {
    if (order.moves_pieces()) {
      yoke::detail::move_pieces(order);
      return;
    }
    if (order.what != action::download) memory(order.device)->require_live(order.to, order.bytes);
    if (order.what == action::zero) {
      std::memset(order.to, 0, order.bytes);
      return;
    }
    if (order.what != action::upload) memory(order.source_device)->require_live(order.from, order.bytes);
    std::memcpy(order.to, order.from, order.bytes);
  }

  void run(flight& next) {
    const instruction& item = next.order->step();
    const yoke::detail::task& job = *item.job;
    require(!item.indices.empty(), "an empty item");
    // A GPU's launch copies them at once, long before the kernel runs.
    require(next.scalars == scalars_of(item), "an item was submitted before its scalars were ready");
    const bool throws = !job.internal && strikes(fault::body_throws);
    if (throws) {
      next.result.error = std::make_exception_ptr(planted_error{});
      next.tainted = true;
      if (dice_.one_in(2)) return;
    }
    yoke::range indices = item.indices;
    if (job.split && item.stop != nullptr && *item.stop) {
      indices.end = indices.begin + yoke::detail::round_down(dice_.below(indices.size()), job.grain());
      next.result.skipped = item.indices.size() - indices.size();
      if (indices.empty()) return;
    }
    call_body(item, indices);
    const auto* const fused = yoke::detail::fused_body::of(job);
    if (fused == nullptr) ran.push_back({&job, indices});
    if (fused == nullptr || fused->was_cut_short()) return;  // No stop comes between its members here.
    for (const auto& member : job.members) ran.push_back({member.job, member.job->indices()});
  }

  void call_body(const instruction& item, yoke::range indices) {
    const yoke::detail::task& job = *item.job;
    if (memory(item.device) == nullptr) {
      lane_.run(item, indices, item.lane, false);
      return;
    }
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const yoke::detail::binding& bound = item.bindings[i];
      if (job.accesses[i].mode != yoke::detail::access_mode::value && !bound.window.empty() &&
          !job.accesses[i].map.is_transposed())
        memory(item.device)->require_live(bound.data, job.accesses[i].buffer->bytes_of(bound.window));
    }
    job.merges ? merge_on_device(item) : job.on_host(job, {indices, item.bindings, item.device, item.lane});
  }

  static void merge_on_device(const instruction& item) {
    const yoke::detail::access& target = item.job->accesses.front();
    const yoke::detail::binding& totals = item.bindings.front();
    if (!target.keeps_old_sums) std::fill_n(totals.data, target.buffer->bytes_of(totals.window), std::byte{0});
    for (const yoke::detail::binding& part : std::span(item.bindings).subspan(item.job->accesses.size())) {
      target.drain(totals.data + target.buffer->bytes_of({totals.window.begin, part.window.begin}), part.data,
                   target.buffer->bytes_of(part.window));
    }
  }

  machine_plan plan_;
  conformance::random dice_;
  digest* record_;
  std::vector<double> paces_;
  std::map<std::pair<std::size_t, std::size_t>, double> free_at_;  // By device and stream.
  std::priority_queue<event> events_;
  std::size_t events_made_ = 0;
  double now_ = 0;
  fault pending_ = fault::none;
  yoke::detail::host_lane lane_;
};

class virtual_backend final : public yoke::detail::backend {
 public:
  virtual_backend(virtual_world& world, std::size_t device) : world_(&world), plan_(&world.plan().devices[device]) {}

  [[nodiscard]] const yoke::detail::device_traits& traits() const override { return plan_->traits; }
  [[nodiscard]] std::unique_ptr<backend> twin(yoke::detail::completion_sink& /*sink*/) override {
    throw violation("runs overlap on one thread");
  }
  [[nodiscard]] std::string unsupported_reason(const yoke::detail::task& /*job*/) override {
    return traits().memory && traits().memory->lost() ? "it has failed" : "";
  }
  [[nodiscard]] bool can_follow(const backend& other) const override {
    return traits().queues_ahead && other.traits().queues_ahead;
  }
  [[nodiscard]] bool connect(backend& other) override { return plan_->has_peers && can_follow(other); }
  void submit(command& next) noexcept override { world_->submit(next); }

 private:
  virtual_world* world_;
  const device_plan* plan_;
};

}  // namespace seeded
