#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/host/backend.hpp>
#include <yoke/detail/process/body_thread.hpp>
#include <yoke/detail/process/leave_core.hpp>
#include <yoke/detail/runtime/window_play.hpp>
#include <yoke/detail/sync/progress_counter.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The threads that replay for one run context. Each keeps to one lane of one device. The caller of run() is the one
/// for the lane that it serves on the dynamic path.
class replay_team {
 public:
  replay_team(const completion_sink& run, std::vector<backend*> backends, std::size_t callers_device)
      : play_(run), backends_(std::move(backends)), callers_device_(callers_device), lanes_(backends_.size()) {}
  replay_team(const replay_team&) = delete;
  replay_team& operator=(const replay_team&) = delete;

  ~replay_team() {
    for (const auto& lanes : lanes_) {
      for (const auto& each : lanes) {
        if (each) call(*each, errand::close);
      }
    }
  }

  /// False when a thread, a stream or an event cannot be had. The dynamic path may do without.
  bool prepare(const recording& script) noexcept {
    try {
      play_.members.reserve(script.threads.size());
      for (std::size_t thread = 0; thread < script.threads.size(); ++thread) {
        helper& own = helper_for(script.threads[thread]);
        if (!script.threads[thread].on_gpu) continue;
        own.script = &script;
        own.thread = thread;
        call(own, errand::prepare);
        own.prepared.await(own.calls, false);
        if (own.script == nullptr) return false;
      }
    } catch (const std::exception&) {
      return false;
    }
    return true;
  }

  /// Under the executor's lock, before play().
  void cast(replay_window& window) noexcept {
    script_ = window.script;
    play_.members.clear();
    callers_thread_.reset();
    for (const thread_program& each : script_->threads) {
      if (is_callers(each)) callers_thread_ = play_.members.size();
      play_.members.push_back(lanes_[each.device][each.lane].get());
    }
    play_.has_cores = play_.members.size() + (callers_thread_ ? 0 : 1) <= usable_cores();
    window.is_brief = window.is_brief && play_.has_cores;
    play_.begin(window);
  }

  void play() noexcept {
    const int core = callers_thread_ && play_.has_cores ? sched_getcpu() : -1;
    for (std::size_t thread = 0; thread < play_.members.size(); ++thread) {
      if (thread == callers_thread_) continue;
      auto& own = static_cast<helper&>(*play_.members[thread]);
      own.thread = thread;
      own.callers_core = core;
      call(own, errand::play);
    }
    if (callers_thread_) play_.play(*callers_thread_);
    play_.end();
  }

  /// Between cast() and the end of play(), from any thread. Calls `visit(instruction, ops begun)` for each thread that
  /// is not waiting for another.
  template <class Visit>
  void for_each_at_work(Visit visit) const {
    for (const replay_member* each : play_.members) {
      if (const replay_op* op = each->working_on.load(std::memory_order_relaxed))
        visit(script_->steps[op->step].what, each->at_op.load(std::memory_order_relaxed));
    }
  }

 private:
  enum class errand : std::uint8_t { prepare, play, close };

  struct helper : replay_member {
    progress_counter called;
    errand next = errand::play;
    int callers_core = -1;  // If the caller plays too, and there are cores for all.
    std::size_t thread = 0;
    std::uint64_t calls = 0;
    const recording* script = nullptr;  // To prepare. It makes this null if that fails.
    progress_counter prepared;
    body_thread own_thread;
  };

  [[nodiscard]] bool is_callers(const thread_program& program) const {
    return program.device == callers_device_ && program.lane == 0;
  }

  helper& helper_for(const thread_program& program) {
    std::vector<std::unique_ptr<helper>>& lanes = lanes_[program.device];
    if (lanes.size() <= program.lane) lanes.resize(program.lane + 1);
    if (lanes[program.lane]) return *lanes[program.lane];
    auto made = std::make_unique<helper>();
    made->player = backends_[program.device]->make_player();
    if (!is_callers(program)) made->own_thread = body_thread([this, &own = *made] { serve(own); });
    return *(lanes[program.lane] = std::move(made));
  }

  static void call(helper& own, errand next) noexcept {
    own.next = next;
    own.called.advance_to(++own.calls);
  }

  void serve(helper& own) noexcept {
    bool has_a_core = false;
    for (std::uint64_t calls = 1;; ++calls) {
      own.called.await(calls, has_a_core);
      if (own.next == errand::close) break;
      if (own.next == errand::play) {
        has_a_core = play_.has_cores;
        leave_core(own.callers_core);
        play_.play(own.thread);
        continue;
      }
      try {
        own.player->prepare(*own.script, own.script->threads[own.thread]);
      } catch (...) {
        own.script = nullptr;
      }
      own.prepared.advance_to(calls);
    }
    own.player->close();
  }

  window_play play_;
  std::vector<backend*> backends_;
  std::size_t callers_device_;
  const recording* script_ = nullptr;
  std::optional<std::size_t> callers_thread_;
  std::vector<std::vector<std::unique_ptr<helper>>> lanes_;  // By device.
};

}  // namespace yoke::detail
