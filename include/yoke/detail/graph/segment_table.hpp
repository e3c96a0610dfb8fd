#pragma once

#include <yoke/detail/graph/integer_buffer.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// What segments() knows of its offsets. Only the run that holds their buffer may use it.
class segment_table {
 public:
  /// `stride` indices share each segment.
  explicit segment_table(integer_buffer offsets, std::size_t stride = 1)
      : offsets_(std::move(offsets)), stride_(stride) {}

  [[nodiscard]] const std::shared_ptr<storage>& source() const { return offsets_.data; }
  [[nodiscard]] std::size_t offsets_for(std::size_t indices) const { return divide_up(indices, stride_) + 1; }
  /// Changes with each reading.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }

  [[nodiscard]] std::uint64_t digest() { return offsets_.digest(); }

  /// Reads the offsets, unless they are as they were.
  void refresh() {
    storage& data = *offsets_.data;
    if (version_ == data.version()) return;
    data.fetch_to_host();
    starts_.reserve(data.rows());
    starts_.clear();
    first_fall_ = SIZE_MAX;
    offsets_.for_each(data.all(), [&](std::size_t offset) {
      const std::size_t before = starts_.empty() ? 0 : starts_.back();
      if (offset < before) first_fall_ = std::min(first_fall_, starts_.size());
      starts_.push_back(std::max(offset, before));
    });
    serial_ = next_serial();
    version_ = data.version();
  }

  /// Empty before the first reading.
  [[nodiscard]] range rows_of(range indices) const {
    if (starts_.empty() || indices.empty()) return {};
    return {starts_[indices.begin / stride_], starts_[divide_up(indices.end, stride_)]};
  }

  /// What is wrong with the offsets of the indices below `end`, as rows of `target`. Empty when nothing is.
  template <class Describe>
  [[nodiscard]] std::string fault(std::size_t end, std::size_t rows, Describe target) const {
    const auto outside = static_cast<std::size_t>(std::ranges::upper_bound(starts_, rows) - starts_.begin());
    const std::size_t row = std::min(outside, first_fall_);
    if (row >= offsets_for(end)) return {};
    const std::string where = "at row " + std::to_string(row) + ", the offsets of " + target();
    if (row == outside) return where + " reach " + offsets_.text_at(row) + ", which is outside it";
    return where + " fall from " + offsets_.text_at(row - 1) + " to " + offsets_.text_at(row);
  }

 private:
  integer_buffer offsets_;
  std::size_t stride_;
  std::uint64_t version_ = 0;
  std::uint64_t serial_ = 0;
  std::vector<std::size_t> starts_;  // They never fall, whatever the offsets do.
  std::size_t first_fall_ = SIZE_MAX;
};

}  // namespace yoke::detail
