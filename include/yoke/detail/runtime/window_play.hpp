#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/step_player.hpp>
#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/sync/progress_counter.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

namespace yoke::detail {

/// What one thread of a recording shares with the others.
struct replay_member {
  std::unique_ptr<step_player> player;
  progress_counter progress;
  alignas(64) std::atomic<std::size_t> at_op = 0;  ///< Ops begun, ever. For the stall watch, as is the next.
  std::atomic<const replay_op*> working_on = nullptr;
};

/// One window being played. Each thread of the recording calls play().
///
/// After a failure, or a stop that may cut the pass, the items that have not begun are skipped. The copies still run,
/// so the memories end in the recording's state either way.
class window_play {
 public:
  explicit window_play(const completion_sink& run) : run_(&run) {}

  /// By thread of the recording.
  std::vector<replay_member*> members;
  bool has_cores = true;  ///< One for each thread.

  /// While no thread is in play().
  void begin(replay_window& window) {
    window_ = &window;
    origin_ = end_;
    stride_ = 0;
    for (const thread_program& each : window.script->threads) stride_ = std::max(stride_, each.ops.size() + 2);
    end_ = origin_ + window.passes * stride_ + 1;
    passes_ended_ = 0;
    is_over_ = has_failed_ = is_cut_ = is_lost_ = false;
    if (window.epoch_count != nullptr) first_epoch_ = *window.epoch_count;
  }

  void play(std::size_t thread) noexcept {
    replay_member& own = *members[thread];
    const thread_program& program = window_->script->threads[thread];
    own.player->begin_window(*window_, program);
    std::size_t pass = 0;
    do {
      for (std::size_t position = 0; position < program.ops.size(); ++position) {
        const std::span<const replay_op> graph = window_->graph_at(program, position, pass);
        if (!graph.empty() && !is_halted() && own.player->work_as_graph(*window_->script, graph)) {
          position += graph.size() - 1;
          note_op(own, graph.back());
          continue;
        }
        perform(own, program.ops[position], pass);
        if (program.ops[position].is_awaited) own.progress.advance_to(count_at(pass, position));
      }
      ++pass;
    } while (pass < window_->passes && meet(thread, pass - 1));
    if (thread == 0) passes_ended_ = pass;
    try {
      own.player->end_window(*window_, program);
    } catch (...) {
      lose(program, std::current_exception());
    }
    own.working_on.store(nullptr, std::memory_order_relaxed);
    own.progress.advance_to(end_);
  }

  /// Waits for all the threads, and completes the window.
  void end() noexcept {
    for (replay_member* each : members) each->progress.await(end_, has_cores);
    if (window_->epoch_count != nullptr) *window_->epoch_count = first_epoch_;
    // Nobody can tell in which pass a fault struck.
    window_->whole_passes = is_lost_ ? 0 : passes_ended_ - (has_failed_ || is_cut_ ? 1 : 0);
  }

 private:
  [[nodiscard]] std::uint64_t count_at(std::size_t pass, std::size_t position) const {
    return origin_ + pass * stride_ + position + 1;
  }

  /// Between passes, when all have queued the last. The first thread decides whether there is another.
  bool meet(std::size_t thread, std::size_t pass) {
    const std::uint64_t arrived = count_at(pass, stride_ - 2);
    if (thread > 0) {
      members[thread]->progress.advance_to(arrived);
      members.front()->progress.await(arrived + 1, has_cores);
      return !is_over_;
    }
    for (std::size_t other = 1; other < members.size(); ++other) members[other]->progress.await(arrived, has_cores);
    const bool is_over = is_over_ = is_halted() || window_->stop->load(std::memory_order_relaxed);
    if (window_->epoch_count != nullptr) ++*window_->epoch_count;
    members.front()->progress.advance_to(arrived + 1);
    return !is_over;
  }

  static void note_op(replay_member& own, const replay_op& op) {
    own.working_on.store(&op, std::memory_order_relaxed);
    own.at_op.store(own.at_op.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  void perform(replay_member& own, const replay_op& op, std::size_t pass) noexcept {
    if (op.what == replay_op::kind::await_thread) {
      own.working_on.store(nullptr, std::memory_order_relaxed);
      members[op.thread]->progress.await(count_at(pass, op.position), has_cores, [&] { own.player->before_sleep(); });
      return;
    }
    note_op(own, op);
    try {
      if (op.what == replay_op::kind::work) {
        work(*own.player, op.step, pass);
      } else if (!op.of_previous_pass || pass > 0) {
        own.player->order(op, op.of_previous_pass ? pass - 1 : pass, *members[op.thread]->player);
      }
    } catch (...) {
      fail(std::current_exception());
    }
  }

  void work(step_player& player, std::size_t number, std::size_t pass) {
    const recorded_step& step = window_->script->steps[number];
    outcome& result = window_->outcomes[number];
    const bool is_item = step.what.what == action::run;
    if (is_item && (is_halted() || window_->is_stopped_before(step))) {
      result = {.skipped = step.what.indices.size()};
      is_cut_ = true;
      return;
    }
    result.skipped = 0;
    try {
      player.work(step, result, window_->times(pass));
    } catch (...) {
      result.data_lost = !is_item;
      throw;
    }
    const fused_body* const fused = is_item ? fused_body::of(*step.what.job) : nullptr;
    if (result.skipped > 0 || (fused != nullptr && fused->was_cut_short())) is_cut_ = true;
  }

  [[nodiscard]] bool is_halted() const { return has_failed_.load(std::memory_order_relaxed) || run_->cancelled(); }

  void fail(const std::exception_ptr& cause) noexcept {
    if (!has_failed_.exchange(true)) window_->failure = cause;
  }

  void lose(const thread_program& program, const std::exception_ptr& cause) noexcept {
    fail(cause);
    is_lost_ = true;
    for (const replay_op& op : program.ops) {
      if (op.what == replay_op::kind::work) window_->outcomes[op.step].data_lost = true;
    }
  }

  const completion_sink* run_;
  replay_window* window_ = nullptr;
  // Each member's progress counts on from window to window: `stride_` for each pass, and one for the end.
  std::uint64_t origin_ = 0;
  std::uint64_t end_ = 0;
  std::size_t stride_ = 0;
  std::size_t first_epoch_ = 0;
  std::size_t passes_ended_ = 0;
  bool is_over_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_cut_ = false;
  std::atomic<bool> is_lost_ = false;
};

}  // namespace yoke::detail
