#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/runtime/buffer_locks.hpp>
#include <yoke/detail/runtime/submitter.hpp>
#include <yoke/detail/schedule/run_info.hpp>
#include <yoke/detail/schedule/session.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Takes one epoch at a time through a graph's dispatcher and some back ends, real or simulated. It has no thread, lock
/// or clock: its owner waits for completions in its own way, and passes them in with the seconds since the epoch began.
class epoch_driver {
 public:
  /// The last back end only runs host tasks if `has_stand_in`.
  epoch_driver(const std::vector<backend*>& backends, bool has_stand_in)
      : backends_(backends), table_(traits_of(backends)), submitter_(table_, backends) {
    table_.devices.back().host_tasks_only = has_stand_in;
    table_.memories.reclaim = evict_idle_buffer;
  }

  [[nodiscard]] device_table& table() { return table_; }
  [[nodiscard]] const device_table& table() const { return table_; }

  // Between epochs.

  /// Null when the graph has not run here.
  [[nodiscard]] std::shared_ptr<session> find_session(const graph_state& graph) const {
    const auto is_ours = [&](const graph_state::attachment& each) { return each.owner.lock() == identity_; };
    const auto found = std::ranges::find_if(graph.attachments, is_ours);
    return found != graph.attachments.end() ? found->state : nullptr;
  }

  std::shared_ptr<session> session_for(graph_state& graph, const strategy& policy, model_cache& learnt) {
    if (auto known = find_session(graph)) return known;
    std::erase_if(graph.attachments, [](const graph_state::attachment& each) { return each.owner.expired(); });
    const auto unsupported_reason = [this](const task& job, std::size_t device) {
      return backends_[device]->unsupported_reason(job);
    };
    graph.attachments.push_back({identity_, std::make_shared<session>(table_, policy, unsupported_reason, learnt)});
    return graph.attachments.back().state;
  }

  void forget_sessions() { identity_ = std::make_shared<char>(); }

  /// Frees what the last graph has left on the devices that nobody could evict.
  void clear_up() {
    const auto previous = std::exchange(last_run_, {}).lock();
    if (previous && previous->schedule() != nullptr) previous->schedule()->step_aside();
  }

  /// `drive(dispatcher)` calls open(), and then plays the window of plan_epochs(). Without one it calls begin(), passes
  /// in all that happens while in_progress(), and sees to a loop that is_parked(). It returns the time that all took.
  /// False when the epoch was stopped before its end. Throws what made it fail.
  template <class Drive>
  bool run_epoch(const std::shared_ptr<session>& state, const buffer_locks& buffers, run_totals& totals,
                 bool is_stoppable, Drive drive) {
    const buffer_locks::epoch_scope during(buffers, table_);
    if (last_run_.owner_before(state) || state.owner_before(last_run_)) clear_up();
    last_run_ = state;
    try {
      schedule_ = &state->prepare(buffers.graph(), is_stoppable);
      totals.devices.resize(table_.devices.size());
      for (std::size_t i = 0; i < totals.devices.size(); ++i) table_.devices[i].counters = std::move(totals.devices[i]);
      const double seconds = drive(std::as_const(*schedule_));
      const std::size_t whole = schedule_->whole_epochs();
      totals.new_epochs = schedule_->epochs_to_report();
      totals.has_ended = schedule_->has_stream_ended();
      const bool finished = schedule_->end_epoch(seconds);
      state->account(totals.epochs, std::max<std::size_t>(whole, 1), seconds, totals.info);
      (replays_epochs_ ? totals.info.replayed_epochs : totals.info.replayed_passes) += replayed_;
      for (std::size_t i = 0; i < totals.devices.size(); ++i) totals.devices[i] = std::move(table_.devices[i].counters);
      return finished || totals.has_ended;
    } catch (const std::bad_alloc&) {
      state->discard();
      throw;
    }
  }

  // During an epoch. Call submit_ready() after begin(), complete(), wake() and a plan_passes() that gives no window.

  /// `epochs_left` counts this one, and is 0 when unknown.
  void open(std::size_t epochs_left, bool stoppable, bool may_replay) {
    has_failed_.store(false, std::memory_order_relaxed);
    replayed_ = 0;
    schedule_->open_epoch(epochs_left, stoppable, may_replay);
  }

  void begin() {
    schedule_->begin_dynamic();
    in_progress_ = true;
  }

  /// These two return null, or a window to play and then give to end_window(). If in_progress(), there are prefetches
  /// to submit before it is played, and to wait for after.
  replay_window* plan_epochs(const replay_request& request) {
    replay_window* const window = schedule_->plan_epochs(request);
    replays_epochs_ = window != nullptr;
    in_progress_ = !schedule_->epoch_over();
    return window;
  }
  replay_window* plan_passes(const replay_request& request, double now) { return schedule_->plan_passes(request, now); }

  void end_window(const replay_window& played, double seconds) noexcept {
    replayed_ += played.whole_passes;
    schedule_->end_window(seconds);
  }

  [[nodiscard]] bool is_parked() const { return schedule_->is_parked(); }

  void complete(command& done, outcome result, double now) noexcept {
    schedule_->complete(done, std::move(result), now,
                        [this](const command& retired) { submitter_.reconsider_after(retired); });
  }

  void wake(double now) noexcept { schedule_->wake(now); }
  void stop() noexcept { schedule_->stop(); }

  void submit_ready(double now) noexcept {
    note_failure();
    // Named, since nvcc and the host compiler order implicit captures differently, and their objects may be linked.
    submitter_.submit_ready([this, now](command& refused, const std::exception_ptr& cause) {
      complete(refused, {.error = cause, .data_lost = refused.step().what != action::run}, now);
      note_failure();
    });
    in_progress_ = !schedule_->epoch_over();
  }

  [[nodiscard]] bool in_progress() const { return in_progress_; }
  [[nodiscard]] const dispatcher& schedule() const { return *schedule_; }
  /// Safe from any thread. Items that have not started are then completed without running.
  [[nodiscard]] bool has_failed() const noexcept { return has_failed_.load(std::memory_order_relaxed); }

 private:
  static std::vector<device_traits> traits_of(const std::vector<backend*>& backends) {
    std::vector<device_traits> all;
    all.reserve(backends.size());
    for (const backend* each : backends) all.push_back(each->traits());
    return all;
  }

  void note_failure() {
    if (schedule_->failed()) has_failed_.store(true, std::memory_order_relaxed);
  }

  std::vector<backend*> backends_;
  device_table table_;
  submitter submitter_;
  std::shared_ptr<const void> identity_ = std::make_shared<char>();  // Graphs keep their sessions by this.
  std::weak_ptr<session> last_run_;
  dispatcher* schedule_ = nullptr;
  bool in_progress_ = false;
  bool replays_epochs_ = false;
  std::size_t replayed_ = 0;  // Epochs or passes, since open().
  std::atomic<bool> has_failed_ = false;
};

}  // namespace yoke::detail
