#pragma once

#include <yoke/dispatch/task_model.hpp>
#include <yoke/dispatch/workload.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace yoke::detail {

/// A task's name, and how many tasks of its graph had that name before it.
using task_key = std::pair<std::string, std::size_t>;

/// The latest model of each task that an executor has met, or has read from a profile. It gives a changed or rebuilt
/// graph its first guesses.
class knowledge {
 public:
  std::map<task_key, std::shared_ptr<task_model>> models;

  /// Gives every task of the workload a model.
  void equip(workload& work) {
    constexpr std::size_t most_models = 1U << 14U;
    if (models.size() > most_models)
      std::erase_if(models, [](const auto& entry) { return entry.second.use_count() == 1; });
    std::map<std::string_view, std::size_t> occurrences;
    for (const planned_task& each : work.graph.tasks) {
      const task& job = *each.job;
      const auto& model = work.models.emplace_back(fresh_model(job, work));
      if (job.internal) continue;
      std::shared_ptr<task_model>& latest = models[{job.name, occurrences[job.name]++}];
      if (latest) inherit(*model, *latest, job);
      latest = model;
    }
  }

 private:
  static std::shared_ptr<task_model> fresh_model(const task& job, const workload& work) {
    auto model = std::make_shared<task_model>(job.size, work.devices());
    for (std::size_t device = 0; device < work.devices(); ++device) {
      const device_traits& traits = work.host.devices[device].traits;
      model->on[device].streams = stream_tuner(job.split && work.rules().tune_streams ? traits.max_lanes : 1);
      model->on[device].small_probes = traits.slow_first_item ? 2 : 1;
    }
    return model;
  }

  /// A name does not prove that the body is the same, so this is only a guess, which the first epoch replaces.
  static void inherit(task_model& model, const task_model& earlier, const task& job) {
    if (job.split && earlier.size() == job.size) model.map.assign(earlier.map.weights());
    for (std::size_t device = 0; device < model.on.size(); ++device) {
      const task_cost& known = earlier.on[device];
      if (known.has_rate())
        model.on[device].assume(known.fixed(), known.model_rate(), known.streams.streams(), job.size);
    }
  }
};

}  // namespace yoke::detail
