#pragma once

#include <yoke/dispatch/task.hpp>
#include <yoke/memory/residency.hpp>

#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

namespace yoke::detail {

/// The launcher of a merge. Its own accesses are the rows to set, and the bindings after them are partial sums.
inline void merge_sums(const task& job, const launch& item) {
  const access& target = job.accesses.front();
  storage& totals = *target.buffer;
  std::byte* const first_row = totals.host().data;
  for (std::size_t i = 0; i < item.bindings.size(); ++i) {
    const binding& bound = item.bindings[i];
    if (bound.window.empty()) continue;
    if (i >= job.accesses.size()) {
      target.drain(first_row + bound.window.begin * totals.row_bytes(), bound.data, totals.bytes_of(bound.window));
    } else if (!target.keeps_old_sums) {
      std::memset(bound.data, 0, totals.bytes_of(bound.window));
    }
  }
}

/// The task that puts the sums of one accumulation of `source` into its buffer.
inline task make_merge(const task& source, sum_source position) {
  const access& sums = source.accesses[position.access];
  task merge;
  merge.name = source.name;
  merge.host_only = merge.internal = true;
  merge.merges = position;
  merge.on_host = merge_sums;
  for (const range rows : unwrap(source.window(sums, source.indices()), sums.buffer->rows())) {
    access& target = merge.accesses.emplace_back(sums);
    target.mode = sums.keeps_old_sums ? access_mode::update : access_mode::overwrite;
    target.map = mapping::onto(rows);
  }
  return merge;
}

/// The buffers that accumulations add to: one for each device, and for chunks one for each lane. Outside an epoch they
/// are all zero, a state that takes no memory on the host and no copy to reach a device.
class partial_sums {
 public:
  [[nodiscard]] storage& at(sum_source source, const access& sums, std::size_t device, std::size_t lane,
                            std::vector<storage*>& registry) {
    std::unique_ptr<storage>& found = buffers_[{source.task, source.access, device, lane}];
    if (!found) {
      const storage& like = *sums.buffer;
      const std::size_t element_bytes = like.columns() == 0 ? 1 : like.row_bytes() / like.columns();
      found = std::make_unique<storage>(shape{like.rows(), like.columns()}, element_bytes,
                                        host_block::zeroed(like.bytes_of(like.all())), true);
      registry.push_back(found.get());
    }
    return *found;
  }

  /// Adds a need for each stretch of rows that holds sums.
  void list_sums(sum_source source, std::vector<need>& needs) const {
    const auto first = buffers_.lower_bound({source.task, source.access, 0, 0});
    const auto last = buffers_.lower_bound({source.task, source.access + 1, 0, 0});
    for (auto it = first; it != last; ++it) {
      if (!it->second) continue;
      storage& sums = *it->second;
      for (const range rows : sums.zero().gaps(sums.all())) needs.push_back({&sums, rows, {}, use_kind::write});
    }
  }

  /// Between runs nobody could evict them, and they hold nothing that needs saving.
  void free_device_memory() {
    for (const auto& [key, sums] : buffers_) {
      if (sums) sums->keep_sites([](const site& /*at*/) { return false; });
    }
  }

  void clear() { buffers_.clear(); }

 private:
  std::map<std::tuple<std::size_t, std::size_t, std::size_t, std::size_t>, std::unique_ptr<storage>> buffers_;
};

}  // namespace yoke::detail
