#pragma once

#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/schedule/split/balancer.hpp>
#include <yoke/detail/schedule/split/first_split.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/schedule/split/share_costs.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A split that has just moved.
struct split_move {
  const char* reason = nullptr;
  const task_group* group = nullptr;
};

/// Learns from the timings of an epoch, or of a sampled pass, and applies the balancers' choices before the next.
class feedback_loop {
 public:
  explicit feedback_loop(schedule_context& context) : context_(&context), host_writes_(context.graph.buffers.size()) {
    graph_layout& layout = context.layout;
    for (std::size_t cohort = 0; cohort < layout.cohorts.size(); ++cohort) {
      for (const std::size_t id : layout.cohorts[cohort].groups)
        layout.groups[id].shares = first_split(context, costs_, layout.groups[id]);
      if (const auto choice = balancers_.emplace_back(context, costs_, cohort).from_models()) apply(cohort, *choice);
    }
  }

  /// In this epoch, or just before it.
  [[nodiscard]] const std::vector<split_move>& moves() const { return moves_; }
  /// Ever.
  [[nodiscard]] std::size_t move_count() const { return move_count_; }

  void count_epochs(std::size_t count, double seconds) {
    epochs_ += count;
    context_->learnt().epochs += count;
    context_->seconds_run += seconds;
  }

  /// The task models have their samples.
  void learn(const std::vector<cohort_epoch>& cohorts) {
    unused_ = cohorts;
    for (const std::size_t id : context_->split_tasks) {
      if (context_->records[id].passes > 0)
        unused_[context_->group(id).cohort].abrupt |= context_->model(id).learn(context_->rules());
    }
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      // After an excursion the models are as they were, and the pace is all that remembers it.
      const auto strayed = [&](std::size_t id) {
        return context_->model(id).on[device].last_verdict == verdict::excursion;
      };
      if (std::ranges::none_of(context_->split_tasks, strayed) && context_->rules().detect_changes)
        context_->device(device).pace = 1;
    }
  }

  void begin_epoch() {
    moves_.clear();
    retune(context_->horizon(), note_rewrites());
  }

  /// `horizon` is the number of passes over which a move may pay.
  void retune(double horizon, bool traffic_changed = false) {
    for (std::size_t cohort = 0; cohort < unused_.size(); ++cohort) {
      unused_[cohort].abrupt = unused_[cohort].abrupt || traffic_changed;
      const std::optional<split_choice> choice = balancers_[cohort].retune(unused_[cohort], horizon);
      const task_group* const moved = choice ? apply(cohort, *choice) : nullptr;
      if (moved == nullptr) continue;
      const char* reason = context_->learnt().epochs == 1 ? "the first timings" : choice->reason;
      if (traffic_changed && epochs_ > 1) reason = "the host has begun or ceased to rewrite a buffer";
      moves_.push_back({reason, moved});
    }
    unused_.clear();
  }

  /// Before anything is lowered, since other graphs, or swap_contents, may have touched the replicas.
  void assign_homes() {
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const device_state& state = context_->device(device);
      if (!state.has_memory() || (context_->graph.keeps_homes && state.spare_bytes > 0)) continue;
      choose_homes(*context_, device, homes_);
      apply_homes(*context_, device, homes_);
    }
  }

 private:
  /// Returns whether a buffer has begun or ceased to be rewritten before every epoch.
  bool note_rewrites() {
    bool changed = false;
    for (std::size_t i = 0; i < host_writes_.size(); ++i) {
      const storage& buffer = *context_->graph.buffers[i].data;
      const bool fresh = std::exchange(host_writes_[i], buffer.host_writes()) != buffer.host_writes() && epochs_ > 0;
      changed = changed || (fresh != context_->fresh[i] && buffer.rows() > 1);
      context_->fresh[i] = fresh;
    }
    return changed;
  }

  /// Returns the first group whose shares have moved, if any.
  const task_group* apply(std::size_t cohort, const split_choice& choice) {
    task_cohort& changed = context_->layout.cohorts[cohort];
    changed.solo = choice.solo;
    const task_group* moved = nullptr;
    for (std::size_t i = 0; i < choice.splits.size(); ++i) {
      task_group& group = context_->layout.groups[changed.groups[i]];
      if (moved == nullptr && group.shares != choice.splits[i]) moved = &group;
      group.shares = choice.splits[i];
    }
    if (moved != nullptr) ++move_count_;
    return moved;
  }

  schedule_context* context_;
  share_costs costs_{*context_};
  std::vector<balancer> balancers_;
  std::size_t epochs_ = 0;
  std::vector<cohort_epoch> unused_;  // What was learnt last, until the balancers have seen it.
  std::vector<split_move> moves_;
  std::size_t move_count_ = 0;
  std::vector<std::uint64_t> host_writes_;
  home_choice homes_;
};

}  // namespace yoke::detail
