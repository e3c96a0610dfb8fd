#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/emulated/poisoned_rows.hpp>
#include <yoke/detail/backend/emulated/throttle.hpp>
#include <yoke/detail/backend/host/backend.hpp>
#include <yoke/detail/backend/host/direct_player.hpp>
#include <yoke/detail/backend/host/lane_pool.hpp>
#include <yoke/detail/backend/host/worker.hpp>
#include <yoke/detail/graph/host_call.hpp>
#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <utility>

namespace yoke::detail {

class emulated_memory final : public device_memory {
 public:
  using device_memory::device_memory;

  void download(host_block& /*host*/, std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

 private:
  static constexpr std::align_val_t alignment{allocation_alignment};

  std::byte* do_allocate(std::size_t bytes) noexcept override {
    return static_cast<std::byte*>(::operator new(bytes, alignment, std::nothrow));
  }
  void do_release(std::byte* block, std::size_t /*bytes*/) noexcept override { ::operator delete(block, alignment); }
};

/// A thread with a private memory that runs host bodies. A slow link gets a thread for each direction, so that its
/// copies overlap items as a GPU's do.
class emulated_backend final : public backend {
 public:
  emulated_backend(completion_sink& sink, const std::string& name, double slowdown, std::size_t memory_bytes,
                   double link_gb_s)
      : emulated_backend(sink, traits_for(name, memory_bytes, link_gb_s), slowdown, link_gb_s,
                         std::make_shared<lane_pool>(1)) {}

  emulated_backend(completion_sink& sink, device_traits traits, double slowdown, double link_gb_s,
                   std::shared_ptr<lane_pool> lanes)
      : sink_(&sink),
        slowdown_(slowdown),
        link_gb_s_(link_gb_s),
        traits_(std::move(traits)),
        lanes_(std::move(lanes)),
        compute_(sink, [this](const instruction& next, outcome& result) { compute(next, result); }),
        uploads_(sink, [this](const instruction& next, outcome& /*result*/) { copy(next); }),
        downloads_(sink, [this](const instruction& next, outcome& /*result*/) { copy(next); }) {
    compute_.start_thread();
    downloads_.start_thread();  // Always, or a neighbour would wait for its halo until this device's item had ended.
    if (traits_.copies_overlap) uploads_.start_thread();
  }

  [[nodiscard]] const device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<backend> twin(completion_sink& sink) override {
    return std::make_unique<emulated_backend>(sink, traits_, slowdown_, link_gb_s_, lanes_);
  }
  [[nodiscard]] std::string unsupported_reason(const task& job) override { return why_host_body_cannot_run(job); }

  void submit(command& next) override {
    const action what = next.step().what;
    if (what == action::download) {
      downloads_.push(next);
    } else {
      (what == action::upload && traits_.copies_overlap ? uploads_ : compute_).push(next);
    }
  }

  [[nodiscard]] std::unique_ptr<step_player> make_player() override {
    const auto carry_out = [this](const instruction& next, lane_pool::lease* lease, outcome& result) {
      if (lease == nullptr) {
        copy(next);
      } else {
        run(next, *lease, 0, result.skipped);
      }
    };
    return std::make_unique<direct_player>(*lanes_, *sink_, carry_out);
  }

 private:
  static device_traits traits_for(const std::string& name, std::size_t memory_bytes, double link_gb_s) {
    device_traits traits;
    traits.name = traits.identity = name;
    traits.memory = std::make_shared<emulated_memory>(memory_bytes);
    traits.copies_overlap = !is_forever(link_gb_s);
    traits.stops_mid_item = true;
    return traits;
  }

  /// Where devices outnumber cores, one that is woken may wait for a core, as no real one would. A slowed device makes
  /// that up in its next item.
  void compute(const instruction& next, outcome& result) {
    if (slowdown_ > 1 && compute_.woken_at()) free_at_ = compute_.woken_at();
    if (next.what == action::run) {
      lane_pool::lease lease(*lanes_, *sink_);
      result.queued_seconds = lease.waited();
      result.start -=
          run(next, lease, result.start - std::exchange(free_at_, std::nullopt).value_or(result.start), result.skipped);
    } else if (free_at_) {
      const throttle watch;
      copy(next);
      *free_at_ += watch.needed();
    } else {
      copy(next);
    }
  }

  void copy(const instruction& next) const {
    const work_scope at_work(*sink_);
    if (next.what == action::zero) {
      std::memset(next.to, 0, next.bytes);
    } else if (next.moves_pieces()) {
      move_pieces(next);
    } else if (next.what == action::move || !traits_.copies_overlap) {
      std::memcpy(next.to, next.from, next.bytes);
    } else {
      const throttle link;
      std::memcpy(next.to, next.from, next.bytes);
      link.hold_for(static_cast<double>(next.bytes) / (link_gb_s_ * 1e9));
    }
  }

  /// Returns how much of its lateness it made up.
  double run(const instruction& item, lane_pool::lease& lease, double late, std::size_t& skipped) {
    const task& job = *item.job;
    const throttle speed;
    const poisoned_rows discarded(item);
    std::optional<stop_poll> poll = stop_poll::of(item);
    {
      const body_scope inside(*sink_, &lease);
      call_on_host(
          job,
          {.indices = item.indices, .bindings = item.bindings, .device = item.device, .poll = poll ? &*poll : nullptr});
    }
    skipped = poll ? poll->skipped() : 0;
    if (skipped > 0 && job.split) discarded.restore({item.indices.end - skipped, item.indices.end});
    return slowdown_ > 1 ? speed.stretch(slowdown_, late, item.stop) : 0;
  }

  completion_sink* sink_;
  double slowdown_;
  double link_gb_s_;
  device_traits traits_;
  std::shared_ptr<lane_pool> lanes_;
  std::optional<double> free_at_;  // When the next item could have begun, with a core all along.
  worker compute_;
  worker uploads_;
  worker downloads_;
};

}  // namespace yoke::detail
