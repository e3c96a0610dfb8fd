#pragma once

#include <yoke/detail/graph/fused_graph.hpp>
#include <yoke/detail/schedule/chosen_variants.hpp>
#include <yoke/detail/schedule/dispatcher.hpp>
#include <yoke/detail/schedule/model/entry_counts.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/detail/schedule/report_builder.hpp>
#include <yoke/detail/schedule/unsplit/fuser.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// One graph on some devices, over all its runs. It makes a new dispatcher when the graph changes, and when tasks are
/// fused or come apart, and hands each what the others have learnt.
class session {
 public:
  session(device_table& table, strategy policy, unsupported_reason_finder unsupported_reason, model_cache& known)
      : table_(&table),
        policy_(std::move(policy)),
        unsupported_reason_(std::move(unsupported_reason)),
        known_(&known) {}

  /// Before each epoch. Throws when some task can run on no device, or its offsets or indices are wrong.
  dispatcher& prepare(const std::shared_ptr<const task_graph>& whole, bool is_stoppable) {
    const bool has_news = std::exchange(epochs_seen_, learnt_.epochs) != learnt_.epochs;
    // Only variant 0 of a sort still has every key when it is stopped halfway.
    const bool wants_variants = whole->stated_edges && !is_stoppable;
    if (whole != whole_ || !schedule_ || wants_variants != variants_.has_value()) {
      start_from(whole, wants_variants);
      return *schedule_;
    }
    if (read_structure()) schedule_->note_new_structure();
    // A cluster that spanned epochs would hold the earlier ones back.
    const bool may_fuse = policy_.rules.retune && policy_.rules.fuse_tasks && !whole->is_unrolled();
    if (has_news && may_fuse && fuser_->review(schedule_->context())) fuse();
    return *schedule_;
  }

  /// After each epoch that has not failed. Or after a window of `count` epochs. `epoch` counts from the run's start.
  void account(std::size_t epoch, std::size_t count, double seconds, run_info& info) const {
    accounts_.add_epoch(*schedule_, *table_, epoch, count, seconds, info);
    if (learnt_.epochs == 1 && known_->graphs_met() != graphs_met_) known_->pass_on(learnt_, unfused());
  }

  /// The host ran out of memory, perhaps in the middle of an update. The next epoch starts afresh, from what the model
  /// cache knows of the tasks' names. No command is in flight.
  void discard() noexcept {
    schedule_.reset();
    learnt_ = {};
  }

  /// Null before the first epoch.
  [[nodiscard]] dispatcher* schedule() const { return schedule_.get(); }
  /// The devices that some task leaves out, and why.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  [[nodiscard]] const task_graph& unfused() const { return variants_ ? variants_->graph : *whole_; }

  /// Of the tasks whose structure the graph does not write. Returns whether it has changed.
  bool read_structure() {
    const task_graph& graph = unfused();
    std::uint64_t stamp = 0;
    for (const std::size_t id : graph.with_structure) {
      const planned_task& each = graph.tasks[id];
      if (each.job->structure == structure_use::rewritten) continue;
      stamp += read_structure_of(*each.job, [&](const access& through) {
        const std::size_t buffer = each.buffers[static_cast<std::size_t>(&through - each.job->accesses.data())];
        return !graph.buffers[buffer].written && through.buffer->current_on_host();
      });
    }
    return std::exchange(structure_stamp_, stamp) != stamp;
  }

  void start_from(const std::shared_ptr<const task_graph>& whole, bool wants_variants) {
    schedule_.reset();
    fused_.reset();
    variants_.reset();
    whole_ = whole;
    if (wants_variants) variants_.emplace(*whole, *table_, unsupported_reason_);
    const task_graph& graph = unfused();
    read_structure();
    fuser_.emplace(graph);
    known_->equip(learnt_, graph, *table_, policy_.rules);
    graphs_met_ = known_->graphs_met();
    for (const std::size_t id : graph.with_structure) {
      const task& job = *graph.tasks[id].job;
      if (policy_.rules.map_costs && counts_entries(job) && learnt_.model(id)->epochs == 0)
        map_by_entries(job, learnt_.model(id)->map);
    }
    schedule_ = std::make_unique<dispatcher>(*table_, policy_, graph, unsupported_reason_, learnt_);
    notes_ = schedule_->context().layout.notes;
    accounts_.start_from(schedule_->context());
  }

  void fuse() {
    learnt_.unsplit_speeds = schedule_->unsplit_speeds();
    schedule_.reset();
    fused_.emplace(unfused(), fuser_->clusters());
    learnt_.durations().resize(whole_->tasks.size());
    learnt_.durations().resize(whole_->tasks.size() + fuser_->clusters().size());
    schedule_ = std::make_unique<dispatcher>(*table_, policy_, fused_->graph, unsupported_reason_, learnt_);
  }

  device_table* table_;
  strategy policy_;
  unsupported_reason_finder unsupported_reason_;
  model_cache* known_;
  graph_models learnt_;
  std::size_t epochs_seen_ = 0;
  std::size_t graphs_met_ = 0;  // By the model cache, up to this one.
  std::vector<std::string> notes_;
  report_builder accounts_;
  std::shared_ptr<const task_graph> whole_;
  std::optional<chosen_variants> variants_;
  std::uint64_t structure_stamp_ = 0;
  std::optional<fuser> fuser_;
  std::optional<fused_graph> fused_;
  std::unique_ptr<dispatcher> schedule_;
};

}  // namespace yoke::detail
