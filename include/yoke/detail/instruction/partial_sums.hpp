#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <cstddef>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

namespace yoke::detail {

/// The buffers that accumulations add to: one for each device, and for chunks one for each lane. Outside an epoch they
/// are all zero, a state that takes no memory on the host and no copy to reach a device.
class partial_sums {
 public:
  /// Tasks that stand `tasks_in_flight` apart use the same buffers.
  explicit partial_sums(std::size_t tasks_in_flight) : tasks_in_flight_(tasks_in_flight) {}

  [[nodiscard]] storage& at(sum_source source, const access& sums, std::size_t device, std::size_t lane,
                            std::vector<storage*>& registry) {
    std::unique_ptr<storage>& found = buffers_[{source.task % tasks_in_flight_, source.access, device, lane}];
    if (!found) {
      const storage& like = *sums.buffer;
      found = std::make_unique<storage>(shape{like.rows(), like.columns()}, like.element_bytes(),
                                        sums.blank_rows(like.all()), true);
      found->depth = like.depth;
      found->starts_from_zero = sums.clear == nullptr;
      registry.push_back(found.get());
    }
    return *found;
  }

  /// Adds an operand for each stretch of rows that holds sums.
  void list_sums(sum_source source, std::vector<operand>& operands) const {
    const auto first = buffers_.lower_bound({source.task % tasks_in_flight_, source.access, 0, 0});
    const auto last = buffers_.lower_bound({source.task % tasks_in_flight_, source.access + 1, 0, 0});
    for (auto it = first; it != last; ++it) {
      if (!it->second) continue;
      storage& sums = *it->second;
      for (const range rows : sums.zero().gaps(sums.all())) operands.push_back({&sums, rows, use_kind::write});
    }
  }

  /// Between runs nobody could evict them, and they hold nothing that needs saving.
  void free_device_memory() {
    for (const auto& [key, sums] : buffers_) {
      if (!sums) continue;
      for (const auto& at : sums->replicas()) {
        if (!at->memory) continue;
        // Or the zeros that a GPU's merge has left would be downloaded.
        for (const auto& place : at->extents) place->valid.clear();
      }
      sums->keep_replicas([](const replica& /*at*/) { return false; });
    }
  }

  /// Those of the devices that have a memory, and that are too small to be pinned otherwise.
  void move_to_own_pages() {
    for (const auto& [key, sums] : buffers_) {
      if (sums && sums->replicas().size() > 1 && sums->host().bytes < tuning::cuda::least_pinned_bytes)
        sums->move_to_own_pages();
    }
  }

  void erase(const storage* sums) noexcept {
    std::erase_if(buffers_, [&](const auto& entry) { return entry.second.get() == sums; });
  }

  void clear() { buffers_.clear(); }

 private:
  std::size_t tasks_in_flight_;
  std::map<std::tuple<std::size_t, std::size_t, std::size_t, std::size_t>, std::unique_ptr<storage>> buffers_;
};

}  // namespace yoke::detail
