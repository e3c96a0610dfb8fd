#pragma once

#include <yoke/detail/control/duration_table.hpp>
#include <yoke/detail/control/horizon.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/model/task_model.hpp>
#include <yoke/policy.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What one graph has taught on some devices, by position in the graph. It outlasts changes to the graph.
class graph_models {
 public:
  std::size_t epochs = 0;
  horizon future;
  /// Of one lane of each device, as the unsplit tasks showed before they were fused. Otherwise empty.
  std::vector<double> unsplit_speeds;

  /// Null for an unsplit task.
  [[nodiscard]] task_model* model(std::size_t position) { return models_[position].get(); }
  [[nodiscard]] const duration_table& durations() const { return *durations_; }
  [[nodiscard]] duration_table& durations() { return *durations_; }

 private:
  friend class model_cache;

  std::vector<std::shared_ptr<task_model>> models_;
  std::shared_ptr<duration_table> durations_;
};

/// A task's name, and how many tasks of its graph had that name before it.
using task_key = std::pair<std::string, std::size_t>;

/// The latest that an executor knows of each task that it has met, or has read from a profile. It gives a rebuilt graph
/// its first guesses.
class model_cache {
 public:
  struct duration_row {
    std::shared_ptr<duration_table> table;
    std::size_t row = 0;
  };

  std::map<task_key, std::shared_ptr<task_model>> models;
  std::map<task_key, duration_row> durations;  ///< Of unsplit tasks. A profile gives those a model instead.

  [[nodiscard]] std::size_t graphs_met() const { return graphs_met_; }

  /// Fits `learnt` to the graph, whose tasks may have grown in number or changed in size.
  void equip(graph_models& learnt, const task_graph& graph, const device_table& table, const policy_rules& rules) {
    ++graphs_met_;
    const std::size_t known = learnt.models_.size();
    if (!learnt.durations_) learnt.durations_ = std::make_shared<duration_table>(table.devices.size(), graph.period());
    learnt.durations_->resize(known);  // The rest were of fused tasks.
    learnt.durations_->resize(graph.tasks.size());
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      const task& job = *graph.tasks[id].job;
      if (id >= known) learnt.models_.push_back(job.split ? fresh_model(job, table, rules) : nullptr);
      if (job.split && learnt.models_[id]->size() != job.size) learnt.models_[id]->resize(job.size);
    }
    if (known < graph.tasks.size()) exchange(learnt, graph, known);
  }

  /// Graphs that began meanwhile have taken its tasks' places, and would never hear what it has measured.
  void pass_on(const graph_models& learnt, const task_graph& graph) {
    for_each_key(graph, 0, [&](std::size_t id, const task& job, const task_key& key) {
      const auto latest = job.split ? durations.end() : durations.find(key);
      if (latest == durations.end() || latest->second.table == learnt.durations_) return;
      for (std::size_t device = 0; device < learnt.durations().devices(); ++device) {
        if (learnt.durations().is_measured(id, device))
          latest->second.table->advise(latest->second.row, device, learnt.durations().seconds(id, device));
      }
    });
  }

 private:
  static constexpr std::size_t most_tasks = 1U << 14U;

  /// Calls `visit(id, task, key)` for the user's tasks from `first` on.
  template <class Visit>
  static void for_each_key(const task_graph& graph, std::size_t first, Visit visit) {
    std::map<std::string_view, std::size_t> occurrences;
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      const task& job = *graph.tasks[id].job;
      if (job.mark == epoch_mark::end) occurrences.clear();
      if (job.internal || job.opens || (!job.split && id >= most_tasks)) continue;
      const std::size_t occurrence = occurrences[job.name]++;
      if (id >= first) visit(id, job, task_key{job.name, occurrence});
    }
  }

  /// The tasks from `first` on start from what their namesakes taught, and take their places.
  void exchange(graph_models& learnt, const task_graph& graph, std::size_t first) {
    if (models.size() > most_tasks)
      std::erase_if(models, [](const auto& entry) { return entry.second.use_count() == 1; });
    if (durations.size() > 2 * most_tasks) durations.clear();
    for_each_key(graph, first, [&](std::size_t id, const task& job, const task_key& key) {
      if (job.split) {
        if (const auto earlier = std::exchange(models[key], learnt.models_[id]))
          inherit(*learnt.models_[id], *earlier, job);
        durations.erase(key);
      } else {
        inherit_durations(*learnt.durations_, id, key);
        durations[key] = {learnt.durations_, id};
      }
    });
  }

  static std::shared_ptr<task_model> fresh_model(const task& job, const device_table& table,
                                                 const policy_rules& rules) {
    auto model = std::make_shared<task_model>(job.size, table.devices.size());
    for (std::size_t device = 0; device < table.devices.size(); ++device) {
      const device_traits& traits = table.devices[device].traits;
      model->on[device].streams = stream_tuner(rules.tune_streams ? traits.max_lanes : 1);
      model->on[device].small_probes = traits.slow_first_item ? 2 : 1;
    }
    return model;
  }

  /// A name does not prove that the body is the same, so this is only a guess, which the first epoch replaces.
  static void inherit(task_model& model, const task_model& earlier, const task& job) {
    if (earlier.size() == job.size) model.map.assign(earlier.map.weights());
    for (std::size_t device = 0; device < model.on.size(); ++device) {
      const task_cost& known = earlier.on[device];
      if (known.has_rate())
        model.on[device].assume(known.fixed(), known.model_rate(), known.streams.streams(), job.size);
    }
  }

  void inherit_durations(duration_table& into, std::size_t row, const task_key& key) {
    const auto earlier = durations.find(key);
    const auto saved = models.extract(key);
    for (std::size_t device = 0; device < into.devices(); ++device) {
      if (earlier != durations.end()) {
        into.assume(row, device, earlier->second.table->seconds(earlier->second.row, device));
      } else if (saved && saved.mapped()->on[device].has_rate()) {
        into.assume(row, device, saved.mapped()->on[device].fixed() + saved.mapped()->on[device].model_rate());
      }
    }
  }

  std::size_t graphs_met_ = 0;
};

}  // namespace yoke::detail
