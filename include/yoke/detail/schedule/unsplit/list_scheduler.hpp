#pragma once

#include <yoke/detail/control/duration_guess.hpp>
#include <yoke/detail/control/schedule_search.hpp>
#include <yoke/detail/control/task_network.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/dispatch.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Plans where the unsplit tasks run, and in what order, from what they have cost. It goes on looking for a better plan
/// between epochs, for a small part of the time that those take.
class list_scheduler {
 public:
  struct place {
    std::uint32_t processor = task_network::nowhere;
    std::uint32_t position = 0;  ///< Among all the tasks, by planned start.
  };

  std::vector<place> places;                            ///< By task.
  std::vector<std::size_t> by_position;                 ///< The tasks.
  std::vector<std::vector<std::size_t>> planned_queue;  ///< The same for each processor.

  explicit list_scheduler(const schedule_context& context) : context_(&context) {
    for (std::size_t id = 0; id < context.graph.tasks.size(); ++id) {
      has_tasks_ = has_tasks_ || is_placed(id);
      has_loops_ = has_loops_ || context.graph.tasks[id].in_loop;
    }
    if (!has_tasks_) return;
    list_processors();
    list_edges();
  }

  [[nodiscard]] bool has_tasks() const { return has_tasks_; }
  [[nodiscard]] bool has_loops() const { return has_loops_; }
  [[nodiscard]] const std::vector<processor>& processors() const { return network_.processors; }
  [[nodiscard]] double epoch_seconds() const { return search_.best().seconds; }
  /// Whether the plan covers all that the devices will do, with durations to go by.
  [[nodiscard]] bool complete() const { return all_timed_ && !has_loops_ && context_->split_tasks.empty(); }
  [[nodiscard]] bool timed(std::size_t id) const { return timed_[rank_of(id)]; }
  [[nodiscard]] double seconds(std::size_t id, std::size_t device) const {
    return believed_[rank_of(id) * context_->devices() + device];
  }

  void count_time(double seconds) {
    planning_seconds_ += tuning::search::time_for_planning * seconds;
    probing_seconds_ += tuning::search::time_for_probes * seconds;
  }

  /// Before each epoch. The clock has no say in how much it does, so the same timings give the same plans.
  void prepare() {
    if (!has_tasks_) return;
    const double one_try = tuning::search::seconds_per_try +
                           tuning::search::seconds_per_task * static_cast<double>(network_.tasks()) +
                           tuning::search::seconds_per_choice *
                               static_cast<double>((network_.tasks() + network_.inputs.size()) * processors().size());
    const double affordable = planning_seconds_ / one_try;
    const bool overdue = epochs_ == 0 || std::has_single_bit(epochs_);
    ++epochs_;
    if (!overdue && affordable < tuning::search::fewest_tries) return;
    estimate();
    if (context_->rules().retune) probe();
    const bool searching = all_timed_ && processors().size() > 1 && search_.fruitless() < tuning::search::patience;
    const double spare_tries =
        std::clamp(affordable - tuning::search::tries_for_estimating, 1.0, tuning::search::most_tries);
    const std::size_t tries = searching ? static_cast<std::size_t>(spare_tries) : 1;
    planning_seconds_ = 0;
    if (search_.improve(network_, tries)) adopt();
  }

 private:
  [[nodiscard]] bool is_placed(std::size_t id) const { return !context_->job(id).split && context_->job(id).size > 0; }
  [[nodiscard]] std::size_t rank_of(std::size_t id) const { return context_->graph.tasks[id].rank; }

  void list_processors() {
    bool caller_found = false;
    for (std::size_t device = 0; device < context_->devices(); ++device) {
      const device_state& state = context_->device(device);
      for (std::size_t lane = 0; lane < state.traits.task_lanes; ++lane)
        network_.processors.push_back({device, lane, 0, !state.has_memory() && !std::exchange(caller_found, true)});
      speeds_.push_back(state.traits.speed_hint / static_cast<double>(state.traits.task_lanes));
    }
    network_.into.resize(context_->devices());
    network_.out_of.resize(context_->devices());
  }

  /// The network numbers the tasks by rank.
  void list_edges() {
    const task_graph& graph = context_->graph;
    std::unordered_map<std::string_view, std::size_t> kinds;
    for (const std::size_t id : graph.order) {
      network_.placed.push_back(is_placed(id));
      network_.first_input.push_back(network_.first_input.back() + graph.tasks[id].waits +
                                     graph.tasks[id].inputs.size());
      kinds_.push_back(context_->devices() > 1 ? kinds.try_emplace(context_->job(id).name, kinds.size()).first->second
                                               : 0);
    }
    network_.inputs.resize(network_.first_input.back());
    std::vector<std::size_t> next = network_.first_input;
    const auto add = [&](std::size_t earlier, std::size_t later, std::size_t bytes) {
      network_.inputs[next[rank_of(later)]++] = {static_cast<std::uint32_t>(rank_of(earlier)),
                                                 static_cast<float>(bytes)};
    };
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      graph.for_each_successor(id, [&](std::size_t later) { add(id, later, 0); });
      for (const data_edge& edge : graph.tasks[id].inputs) add(edge.earlier, id, edge.bytes);
    }
  }

  void estimate() {
    const std::size_t devices = context_->devices();
    believed_.assign(network_.tasks() * devices, 0);
    timed_.assign(network_.tasks(), false);
    all_timed_ = true;
    for (std::size_t rank = 0; rank < network_.tasks(); ++rank) {
      const std::size_t id = context_->graph.order[rank];
      if (!network_.placed[rank]) continue;
      for (std::size_t device = 0; device < devices; ++device) {
        const double known = context_->learnt().durations().seconds(context_->graph.tasks[id].origin, device);
        believed_[rank * devices + device] = static_cast<float>(known);
        timed_[rank] = timed_[rank] || known > 0;
      }
      all_timed_ = all_timed_ && (timed_[rank] || context_->graph.tasks[id].in_loop);
    }
    duration_guesser::fill(believed_, kinds_, speeds_, context_->learnt().epochs);
    network_.seconds = believed_;
    for (std::size_t cell = 0; cell < believed_.size(); ++cell) {
      const std::size_t id = context_->graph.order[cell / devices];
      float& seconds = network_.seconds[cell];
      if (!network_.placed[cell / devices]) {
        seconds = static_cast<float>(context_->records[id].span);
      } else {
        const bool allowed = context_->layout.allowed[id][cell % devices];
        seconds = allowed ? seconds + static_cast<float>(entry_seconds(id, cell % devices)) : task_network::cannot;
      }
    }
    estimate_links();
  }

  /// To fetch what a task reads from before the epoch. Constant rows stay where they were sent, so their copy is spread
  /// over the epochs to come.
  [[nodiscard]] double entry_seconds(std::size_t id, std::size_t device) const {
    if (!context_->table().has_device_memory) return 0;
    const planned_task& planned = context_->graph.tasks[id];
    double seconds = 0;
    for (const std::size_t i : planned.live_in) {
      const access& through = planned.job->accesses[i];
      if (through.mode == access_mode::value) continue;
      const bool constant =
          !context_->graph.buffers[planned.buffers[i]].written && !context_->fresh[planned.buffers[i]];
      seconds += context_->table().fetch_seconds(device, *through.buffer, planned.job->window(through, {0, 1})) /
                 (constant ? context_->horizon() : 1);
    }
    return seconds;
  }

  void estimate_links() {
    constexpr double many_bytes = 1e9;
    for (processor& each : network_.processors) {
      const device_state& state = context_->device(each.device);
      each.wake_seconds = state.traits.queues_ahead ? state.latency : tuning::placement::wake_seconds;
      network_.into[each.device] = {state.upload_seconds(1), state.upload_seconds(many_bytes) / many_bytes};
      network_.out_of[each.device] = {state.download_seconds(1), state.download_seconds(many_bytes) / many_bytes};
    }
  }

  /// Nobody would learn that an unused device has become faster, so now and then it gets its shortest task.
  void probe() {
    if (planned_queue.empty()) return;
    const std::size_t devices = context_->devices();
    probed_ = (probed_ + 1) % devices;
    for (std::size_t each = 0; each < planned_queue.size(); ++each) {
      if (processors()[each].device == probed_ && !planned_queue[each].empty()) return;
    }
    std::size_t shortest = no_task;
    for (std::size_t rank = 0; rank < network_.tasks(); ++rank) {
      const double limit = shortest == no_task ? probing_seconds_ : network_.seconds_of(shortest)[probed_];
      if (network_.placed[rank] && network_.seconds_of(rank)[probed_] < limit) shortest = rank;
    }
    if (shortest == no_task) return;
    for (std::size_t device = 0; device < devices; ++device) {
      if (device != probed_) network_.seconds[shortest * devices + device] = task_network::cannot;
    }
    probing_seconds_ = 0;
  }

  void adopt() {
    places.resize(network_.tasks());
    by_position.clear();
    planned_queue.assign(processors().size(), {});
    for (const std::uint32_t rank : search_.best().by_start()) {
      const std::size_t id = context_->graph.order[rank];
      places[id] = {search_.best().entries[rank].processor, static_cast<std::uint32_t>(by_position.size())};
      by_position.push_back(id);
      if (network_.placed[rank]) planned_queue[places[id].processor].push_back(id);
    }
  }

  const schedule_context* context_;
  task_network network_;
  schedule_search search_;
  std::vector<float> believed_;  // As in the network, without copies and limits.
  std::vector<bool> timed_;      // On some device.
  std::vector<std::size_t> kinds_;
  std::vector<double> speeds_;
  bool has_tasks_ = false;
  bool has_loops_ = false;
  bool all_timed_ = false;
  std::size_t epochs_ = 0;
  std::size_t probed_ = 0;
  double planning_seconds_ = 0;
  double probing_seconds_ = 0;
};

}  // namespace yoke::detail
