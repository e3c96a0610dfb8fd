#pragma once

#include <yoke/detail/instruction/recording.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "virtual_world.hpp"

namespace seeded {

/// Plays a window in a virtual world. It keeps only the orders that the ops ask for: at each step it picks any thread
/// or stream that can go on, and tends to stay with it, so that some run far ahead of others.
class virtual_replay {
 public:
  /// With `is_prompt`, a GPU runs each step as it is queued, which is when a real one's body or copy would throw, or
  /// its fused task halt.
  virtual_replay(virtual_world& world, yoke::detail::replay_window& window, bool is_prompt)
      : world_(&world),
        window_(&window),
        script_(window.script),
        is_prompt_(is_prompt),
        positions_(script_->threads.size()) {}

  /// Calls `before_op(pass)` before each op.
  void play(const std::function<void(std::size_t)>& before_op) {
    const std::size_t first_epoch = window_->epoch_count != nullptr ? *window_->epoch_count : 0;
    for (;; ++pass_) {
      std::ranges::fill(positions_, 0);
      while (!has_ended_pass()) step(before_op);
      if (pass_ + 1 == window_->passes || window_->failure || *window_->stop) break;
      if (window_->epoch_count != nullptr) ++*window_->epoch_count;
    }
    while (!streams_.empty()) step(before_op);
    if (window_->epoch_count != nullptr) *window_->epoch_count = first_epoch;
    window_->whole_passes = pass_ + (window_->failure || is_cut_ ? 0 : 1);
  }

 private:
  using op_type = yoke::detail::replay_op;
  using kind = op_type::kind;
  using stream_name = std::pair<std::size_t, std::size_t>;                 // Its thread, and its number.
  using signal = std::tuple<bool, std::size_t, std::size_t, std::size_t>;  // A mark or not, thread, position and pass.

  struct queued {
    const op_type* op = nullptr;
    std::size_t pass = 0;
    std::vector<std::byte> read_early;  // What the CPU took from the host when it queued this.
  };

  static signal signal_of(const op_type& op, std::size_t pass) {
    const bool is_mark = op.what == kind::mark || op.what == kind::await_mark;
    return {is_mark, op.thread, op.position, pass - (op.of_previous_pass ? 1 : 0)};
  }

  [[nodiscard]] bool has_ended_pass() const {
    for (std::size_t thread = 0; thread < positions_.size(); ++thread) {
      if (positions_[thread] < script_->threads[thread].ops.size()) return false;
    }
    return true;
  }

  [[nodiscard]] bool can_go_on(std::size_t thread) const {
    const std::vector<op_type>& ops = script_->threads[thread].ops;
    if (positions_[thread] == ops.size()) return false;
    const op_type& op = ops[positions_[thread]];
    if (op.what == kind::await_thread) {
      require(script_->threads[op.thread].ops[op.position].is_awaited, "a thread waits for an op that tells nobody");
      return positions_[op.thread] > op.position;
    }
    if (op.what == kind::await_mark) return passed_.contains(signal_of(op, pass_));
    const yoke::detail::recorded_step& step = script_->steps[op.step];
    const bool drains = op.what == kind::work && (is_prompt_ || step.reads_download);
    return !drains || !streams_.contains({thread, op.stream});
  }

  void step(const std::function<void(std::size_t)>& before_op) {
    constexpr std::size_t no_stream = SIZE_MAX;
    std::vector<stream_name> able;
    for (std::size_t thread = 0; thread < positions_.size(); ++thread) {
      if (can_go_on(thread)) able.emplace_back(thread, no_stream);
    }
    for (const auto& [name, stream] : streams_) {
      const queued& next = stream.front();
      if (next.op->what != kind::await_event || passed_.contains(signal_of(*next.op, next.pass))) able.push_back(name);
    }
    require(!able.empty(), "the threads of a replay wait for each other");
    if (std::ranges::count(able, latest_) == 0 || world_->dice_.one_in(8))
      latest_ = able[world_->dice_.below(able.size())];
    world_->record_->add(latest_.first);
    if (latest_.second != no_stream) {
      advance_stream(latest_);
      return;
    }
    before_op(pass_);
    make_op(latest_.first);
  }

  void make_op(std::size_t thread) {
    const op_type& op = script_->threads[thread].ops[positions_[thread]++];
    if (op.what == kind::await_thread || op.what == kind::await_mark || (op.of_previous_pass && pass_ == 0)) return;
    if (op.what == kind::await_event)
      require(recorded_.contains(signal_of(op, pass_)), "a wait for an unrecorded event");
    if (op.what == kind::record) recorded_.insert(signal_of(op, pass_));
    const yoke::detail::recorded_step& step = script_->steps[op.step];
    const bool is_work = op.what == kind::work;
    if (is_work && step.what.what == action::run && (window_->failure || window_->is_stopped_before(step))) {
      window_->outcomes[op.step].skipped = step.what.indices.size();
      is_cut_ = true;
      return;
    }
    const queued next{&op, pass_, is_work ? read_early(step.what) : std::vector<std::byte>()};
    if (is_work && (is_prompt_ || !step.on_gpu)) {
      carry_out(next);
      return;
    }
    streams_[{thread, op.stream}].push_back(next);
  }

  /// A launch takes its scalars at once, and a staged upload its source.
  static std::vector<std::byte> read_early(const instruction& step) {
    if (step.what == action::run) return virtual_world::scalars_of(step);
    return step.what == action::upload ? std::vector(step.from, step.from + step.bytes) : std::vector<std::byte>();
  }

  void advance_stream(stream_name name) {
    const queued next = std::move(streams_[name].front());
    streams_[name].pop_front();
    if (streams_[name].empty()) streams_.erase(name);
    if (next.op->what == kind::work) carry_out(next);
    if (next.op->what == kind::record || next.op->what == kind::mark) passed_.insert(signal_of(*next.op, next.pass));
  }

  void carry_out(const queued& next) {
    command order(as_launched(next));
    virtual_world::flight made{&order};
    if (order.step().what == action::run) made.scalars = virtual_world::scalars_of(order.step());
    made.result.start = world_->now();
    made.result.end = made.result.start + world_->duration_of(order.step());
    // As if its threads ran side by side, so that replay wins often enough.
    world_->advance_to(world_->now() +
                       (made.result.end - made.result.start) / static_cast<double>(2 * positions_.size()));
    world_->take_effect(made, false);
    static_cast<yoke::detail::outcome&>(window_->outcomes[next.op->step]) = made.result;
    if (!window_->failure) window_->failure = made.result.error;
    const auto* const fused = order.step().job != nullptr ? yoke::detail::fused_body::of(*order.step().job) : nullptr;
    is_cut_ = is_cut_ || made.result.skipped > 0 || (fused != nullptr && fused->was_cut_short());
  }

  /// It reads what was read early, and not the host's memory.
  [[nodiscard]] instruction as_launched(const queued& next) const {
    instruction step = script_->steps[next.op->step].what;
    auto* copy = const_cast<std::byte*>(next.read_early.data());
    if (step.what == action::upload) step.from = copy;
    for (std::size_t i = 0; step.what == action::run && i < step.job->accesses.size(); ++i) {
      const yoke::detail::access& through = step.job->accesses[i];
      const bool is_value = through.mode == yoke::detail::access_mode::value && !step.bindings[i].is_device_value;
      if (is_value && script_->steps[next.op->step].on_gpu) step.bindings[i].data = copy;
      if (is_value) copy += through.buffer->row_bytes();
    }
    return step;
  }

  virtual_world* world_;
  yoke::detail::replay_window* window_;
  const yoke::detail::recording* script_;
  bool is_prompt_;
  std::size_t pass_ = 0;
  std::vector<std::size_t> positions_;                 // By thread.
  std::map<stream_name, std::deque<queued>> streams_;  // Those that have work.
  std::set<signal> recorded_;
  std::set<signal> passed_;
  stream_name latest_;
  bool is_cut_ = false;
};

}  // namespace seeded
