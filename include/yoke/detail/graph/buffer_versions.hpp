#pragma once

#include <yoke/detail/graph/structure.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace yoke::detail {

/// The buffers that carry nothing from one epoch to the next, since each overwrites all their rows before it reads any.
/// Epochs that overlap use different versions of them. Version 0 is the buffer itself.
class buffer_versions {
 public:
  /// The first `source_tasks` also run in the epoch that ends a stream.
  buffer_versions(const task_graph& graph, std::size_t source_tasks) {
    std::vector<usage> usages(graph.buffers.size());
    std::unordered_set<const storage*> structures;
    for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
      const planned_task& each = graph.tasks[id];
      for (std::size_t i = 0; i < each.buffers.size(); ++i)
        usages[each.buffers[i]].add(each, each.job->accesses[i], id < source_tasks);
      for_each_structure_buffer(*each.job, [&](const auto& source) { structures.insert(source.get()); });
    }
    for (std::size_t i = 0; i < usages.size(); ++i) {
      const planned_buffer& buffer = graph.buffers[i];
      const usage& used = usages[i];
      if (!buffer.written || buffer.live_in || structures.contains(buffer.data.get()) || !used.is_plain ||
          (used.by_source && used.by_others) || !used.written.covers(buffer.data->all()))
        continue;
      if (buffer.data->lent_extent() != nullptr) continue;  // Tasks are to work in the user's memory.
      positions_.emplace(buffer.data.get(), buffers_.size());
      buffers_.push_back({{buffer.data}, used.by_source});
      bytes_ += buffer.data->bytes_of(buffer.data->all());
    }
  }

  /// Of one version of each.
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  /// A buffer that has no versions is its own.
  [[nodiscard]] std::shared_ptr<storage> version_of(const std::shared_ptr<storage>& buffer, std::size_t number) {
    const auto found = positions_.find(buffer.get());
    if (found == positions_.end()) return buffer;
    std::vector<std::shared_ptr<storage>>& versions = buffers_[found->second].versions;
    while (versions.size() <= number) {
      versions.push_back(zeroed_storage({buffer->rows(), buffer->columns()}, buffer->element_bytes()));
      versions.back()->depth = buffer->depth;
    }
    return versions[number];
  }

  /// Between epochs: the buffers that the source writes, or else the others, get the contents of that version.
  void adopt(std::size_t number, bool of_source) const {
    for (const versioned& each : buffers_) {
      if (number > 0 && each.by_source == of_source)
        copy_contents(shared_storage::of(*each.versions[number]), shared_storage::of(*each.versions.front()));
    }
  }

 private:
  struct usage {
    range_set written;
    bool is_plain = true;  // Only its accesses lead to it, and they write all that they declare in every epoch.
    bool by_source = false;
    bool by_others = false;

    void add(const planned_task& planned, const access& through, bool is_source) {
      const task& job = *planned.job;
      if (job.variant || through.map.has_structure()) is_plain = false;
      if (!through.writes() || job.size == 0) return;
      if (planned.in_loop || through.map.is_transposed() || (job.split && through.map.kind == mapping::rule::custom))
        is_plain = false;
      (is_source ? by_source : by_others) = true;
      for (const range rows : unwrap(job.declared_window(through, job.indices()), through.buffer->rows()))
        written.insert(rows);
    }
  };

  struct versioned {
    std::vector<std::shared_ptr<storage>> versions;
    bool by_source = false;
  };

  /// Rows that a failed device has lost are lost in `to` as well.
  static void copy_contents(shared_storage& from, shared_storage& to) {
    const auto source_steady = from.hold_still();
    const auto target_steady = to.hold_still();
    try {
      from.fetch_to_host();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): reading `to` reports it
    }
    to.mark_host_written();
    std::copy_n(from.host().data, from.host().bytes, to.host().data);
    to.host_extent().valid = from.host_extent().valid;
  }

  std::vector<versioned> buffers_;
  std::unordered_map<const storage*, std::size_t> positions_;
  std::size_t bytes_ = 0;
};

}  // namespace yoke::detail
