#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "checked_program.hpp"
#include "random_machine.hpp"

namespace seeded {

/// How often each thing has happened, to show that the seeds reach it.
using coverage = std::map<std::string, std::size_t>;

/// All that one seed decides: a program, its machines, and what goes wrong in its runs.
class trial {
 public:
  trial(std::uint64_t seed, coverage& seen)
      : plan_(conformance::random_program(seed, seed % 3 == 0 ? many_small_tasks : mostly_loops)),
        dice_(~seed),
        seen_(&seen) {}

  /// Throws what it finds wrong. Returns the digest of all that happened.
  std::uint64_t carry_out() {
    // A second copy of the program competes for the devices' memory.
    for (std::size_t left = dice_.one_in(5) ? 2 : 1; left > 0; --left) programs_.emplace_back(plan_);
    replace_executor();
    for (const conformance::program_run& next : plan_.runs) {
      for (checked_program& each : programs_) {
        run(each, next.epochs, random_mishap(next.epochs), next.in_flight);
        each.act_out(next);
      }
      if (next.then == conformance::interlude::new_executor) replace_executor();
    }
    if (executor_->has_lost_a_device()) replace_executor();
    for (checked_program& each : programs_) {
      run(each, 1, {});
      each.compare_all({}, record_);
      (*seen_)["reads of lost data"] += each.losses();
    }
    retire_executor();
    programs_.clear();
    for (const auto& memory : memories_) static_cast<const virtual_memory&>(*memory).require_all_returned();
    return record_.value;
  }

  [[nodiscard]] std::string describe() const { return conformance::describe(plan_) + story_; }

 private:
  // Small, since the time goes to the dispatcher's choices, and a virtual index may cost anything.
  static constexpr conformance::program_limits mostly_loops{.rows = 500, .columns = 2, .steps = 7, .epochs = 12};
  static constexpr conformance::program_limits many_small_tasks{
      .rows = 40, .columns = 2, .steps = 20, .epochs = 12, .mostly_unsplit = true};

  void retire_executor() {
    if (!executor_) return;
    (*seen_)["executors that fused"] += executor_->has_fused() ? 1 : 0;
    for (const auto& device : executor_->counters()) (*seen_)["steals"] += device.steals;
    executor_.reset();
  }

  void replace_executor() {
    retire_executor();
    executor_ = random_executor(plan_.devices, dice_, record_);
    story_ += "\n  a new executor";
    for (const auto& device : executor_->table().devices) {
      if (device.has_memory()) memories_.push_back(device.traits.memory);
    }
  }

  mishap random_mishap(std::size_t epochs) {
    if (dice_.one_in(2)) return {};
    const fault kind = dice_.pick({fault::stop, fault::stop, fault::body_throws, fault::body_throws, fault::copy_fails,
                                   fault::memory_taken, fault::device_lost, fault::all_lost});
    const std::size_t likely_steps = executor_->steps() > 0 ? executor_->steps() : 8 * plan_.steps.size();
    return {kind, dice_.below(epochs), dice_.below(likely_steps)};
  }

  void run(checked_program& program, std::size_t epochs, mishap planned, std::size_t in_flight = 1) {
    if (in_flight > 1) planned = {planned.kind, 0, planned.step * (planned.epoch + 1)};  // They have no steps apart.
    story_ += "\n  a run with fault " + std::to_string(static_cast<int>(planned.kind)) + " at step " +
              std::to_string(planned.step) + " of epoch " + std::to_string(planned.epoch);
    const run_result result = executor_->run(program.graph(), epochs, planned, in_flight);
    story_ += ": " + std::to_string(result.epochs) + " epochs finished";
    program.count_epochs(result.epochs);
    (*seen_)["epochs"] += result.epochs;
    (*seen_)["epochs in flight"] += in_flight > 1 ? result.epochs : 0;
    (*seen_)["replayed epochs"] += result.replayed_epochs;
    (*seen_)["replayed passes"] += result.replayed_passes;
    (*seen_)["replays that were struck"] += result.struck_a_replay ? 1 : 0;

    const fault struck = result.struck ? planned.kind : fault::none;
    const bool device_lost = executor_->has_lost_a_device();
    const bool unfinished = result.epochs < epochs;
    if (result.failure) {
      require_cause(result.failure, struck, device_lost);
    } else if (unfinished) {
      require(struck == fault::stop, "a run ended early without a cause");
      ++(*seen_)["stops"];
      if (in_flight == 1) program.count_stopped_epoch(executor_->ran());
    }
    const bool may_lose = device_lost || struck == fault::copy_fails;
    for (checked_program& each : programs_) {
      const bool is_partial = unfinished && &each == &program;
      const std::size_t unknown = is_partial && (result.failure || in_flight > 1) ? in_flight : 0;
      if (is_partial || may_lose) each.compare_all({unknown, may_lose, unknown > 0 && !result.failure}, record_);
    }
    if (device_lost && dice_.one_in(2)) replace_executor();
  }

  void require_cause(const std::exception_ptr& failure, fault struck, bool device_lost) {
    try {
      std::rethrow_exception(failure);
    } catch (const planted_error&) {
      ++(*seen_)["bodies that threw"];
    } catch (const yoke::error& reported) {
      const std::string message = reported.what();
      story_ += ", " + message;
      const bool lacks_memory = struck == fault::memory_taken && message.find("out of memory") != std::string::npos;
      require(message.find("a fault in yoke") == std::string::npos, "the dispatcher stalled");
      require(device_lost || struck == fault::copy_fails || lacks_memory, "a run failed without a cause");
      ++(*seen_)[lacks_memory ? "runs out of memory" : "runs failed by a device"];
    }
  }

  conformance::program plan_;
  conformance::random dice_;
  coverage* seen_;
  digest record_;
  std::string story_;
  std::vector<std::shared_ptr<yoke::detail::device_memory>> memories_;
  std::deque<checked_program> programs_;
  std::unique_ptr<virtual_executor> executor_;
};

}  // namespace seeded
