#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/detail/region/range_set.hpp>

#include <cstddef>
#include <cstring>
#include <vector>

namespace yoke::detail {

/// As a float or a double it is a NaN, and as an integer it is far from any likely result.
inline constexpr int poison_byte = 0xFF;

/// Spoils the rows that an item overwrites, so that it shows when a body relies on what overwrite() discards.
class poisoned_rows {
 public:
  explicit poisoned_rows(const instruction& item) : item_(&item) {
    const task& job = *item.job;
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (through.mode != access_mode::overwrite || through.map.is_transposed()) continue;
      range_set discarded(item.bindings[i].window);
      for (std::size_t j = 0; j < job.accesses.size(); ++j) {
        if (job.accesses[j].buffer == through.buffer && job.accesses[j].reads())
          discarded.erase(item.bindings[j].window);
      }
      for (const range rows : discarded) poison(i, rows);
    }
  }

  /// Gives the rows of indices that a stop has skipped their old contents.
  void restore(range skipped) const {
    const task& job = *item_->job;
    // Backwards, since a second access to the same rows found them poisoned.
    // NOLINTNEXTLINE(modernize-loop-convert): <ranges> is slow to compile
    for (auto old = saved_.rbegin(); old != saved_.rend(); ++old) {
      const access& through = job.accesses[old->position];
      const range rows = intersection(old->rows, job.window(through, skipped));
      if (rows.empty()) continue;
      std::memcpy(address(old->position, rows.begin),
                  old->bytes.data() + through.buffer->bytes_of({old->rows.begin, rows.begin}),
                  through.buffer->bytes_of(rows));
    }
  }

 private:
  struct old_contents {
    std::size_t position = 0;
    range rows;
    std::vector<std::byte> bytes;
  };

  [[nodiscard]] std::byte* address(std::size_t position, std::size_t row) const {
    const binding& bound = item_->bindings[position];
    return bound.data + item_->job->accesses[position].buffer->bytes_of({bound.window.begin, row});
  }

  void poison(std::size_t position, range rows) {
    std::byte* const first = address(position, rows.begin);
    const std::size_t bytes = item_->job->accesses[position].buffer->bytes_of(rows);
    if (item_->stop != nullptr) saved_.push_back({position, rows, {first, first + bytes}});
    std::memset(first, poison_byte, bytes);
  }

  const instruction* item_;
  std::vector<old_contents> saved_;
};

}  // namespace yoke::detail
