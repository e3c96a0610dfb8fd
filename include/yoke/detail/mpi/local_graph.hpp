#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/graph/merge_task.hpp>
#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/mpi/global_devices.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// One rank's sums of each accumulation, before the ranks add theirs up. They hold the identity between executions.
class rank_sums {
 public:
  const std::shared_ptr<shared_storage>& at(sum_source source, const access& sums) {
    const storage& like = *sums.buffer;
    std::shared_ptr<shared_storage>& found = buffers_[{source.task, source.access}];
    if (found) return found;
    found = std::make_shared<shared_storage>(shape{like.rows(), like.columns()}, like.element_bytes(),
                                             sums.blank_rows(like.all()), sums.clear == nullptr);
    found->depth = like.depth;
    return found;
  }

 private:
  std::map<std::pair<std::size_t, std::size_t>, std::shared_ptr<shared_storage>> buffers_;
};

/// Some indices of one of the user's tasks.
struct task_part {
  std::size_t id = 0;
  range indices;

  friend bool operator==(const task_part&, const task_part&) = default;
};

/// What a rank runs of a stage, as a graph of its own for the rank's dispatcher. When the parts move, the tasks keep
/// their places, and so what has been learnt about them.
class local_graph {
 public:
  struct setting {
    const graph_state* whole = nullptr;
    const global_devices* everyone = nullptr;
    std::size_t rank = 0;
    rank_sums* sums = nullptr;
  };

  /// A `minor` one leaves the rows on the devices where the others have put them.
  local_graph(const setting& context, bool minor, std::string suffix = {})
      : context_(context), suffix_(std::move(suffix)) {
    state_.keeps_homes = minor;
  }

  /// The parts are of the same tasks each time.
  graph_state& over(std::span<const task_part> parts) {
    if (std::ranges::equal(parts, parts_)) return state_;
    const auto mine = state_.begin_change(graph_state::change::tasks);
    parts_.clear();
    state_.precedences.clear();
    next_ = 0;
    for (const task_part& part : parts) add(part);
    parts_.assign(parts.begin(), parts.end());
    return state_;
  }

 private:
  /// The body of a part: it runs the user's task at the true indices, and names the device as all the ranks do.
  struct stand_in {
    const task* whole = nullptr;
    std::size_t first_index = 0;
    std::size_t first_device = 0;
  };

  template <launcher task::* Launcher>
  static void launch_part(const task& job, const launch& item) {
    const auto& part = body_of<stand_in>(job);
    launch shifted = item;
    shifted.indices = {item.indices.begin + part.first_index, item.indices.end + part.first_index};
    shifted.device += part.first_device;
    (part.whole->*Launcher)(*part.whole, shifted);
  }

  void add(const task_part& part) {
    const task& whole = context_.whole->tasks[part.id];
    task job = whole;
    job.name += suffix_;
    job.size = part.indices.size();
    // The ranks have read any structure before the stage, and they run variant 0 of an algorithm.
    if (job.structure == structure_use::rewritten) job.structure = structure_use::constant;
    job.fetches_structure = false;
    job.variant.reset();
    job.limits = context_.everyone->limits_on(context_.rank, whole.limits);
    job.body = std::make_shared<const stand_in>(
        stand_in{&whole, part.indices.begin, context_.everyone->devices_of(context_.rank).begin});
    if (job.on_host != nullptr) job.on_host = launch_part<&task::on_host>;
    if (job.on_cuda != nullptr) job.on_cuda = launch_part<&task::on_cuda>;

    const std::size_t position = next_;
    std::vector<task> merges;
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      access& through = job.accesses[i];
      through.map.shift = part.indices.begin;
      if (through.mode != access_mode::accumulate) continue;
      through.buffer = context_.sums->at({part.id, i}, through);
      through.keeps_old_sums = true;
      merges.push_back(make_merge(job, {position, i}));
    }
    put(std::move(job));
    for (task& merge : merges) {
      state_.precedences.emplace_back(position, next_);
      put(std::move(merge));
    }
  }

  void put(task job) {
    if (next_ == state_.tasks.size()) state_.tasks.emplace_back();
    state_.tasks[next_++] = std::move(job);
  }

  setting context_;
  std::string suffix_;
  std::vector<task_part> parts_;
  graph_state state_;
  std::size_t next_ = 0;
};

}  // namespace yoke::detail
