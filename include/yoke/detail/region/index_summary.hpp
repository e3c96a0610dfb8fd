#pragma once

#include <yoke/detail/tuning/memory.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// The span of the rows that any stretch of an index buffer names, to within a block, in logarithmic time.
class span_tree {
 public:
  /// `span_of(rows)` is asked for each block.
  template <class SpanOf>
  void assign(std::size_t rows, SpanOf span_of) {
    block_ = std::max<std::size_t>(divide_up(rows, tuning::packing::blocks), 1);
    const std::size_t count = divide_up(rows, block_);
    nodes_.assign(2 * count, {});
    for (std::size_t i = 0; i < count; ++i)
      nodes_[count + i] = span_of(range{i * block_, std::min((i + 1) * block_, rows)});
    for (std::size_t i = count; i-- > 1;) nodes_[i] = hull(nodes_[2 * i], nodes_[2 * i + 1]);
  }

  [[nodiscard]] range of(range rows) const {
    range span;
    if (nodes_.empty() || rows.empty()) return span;
    const std::size_t count = nodes_.size() / 2;
    for (range left{count + rows.begin / block_, count + divide_up(rows.end, block_)}; !left.empty();
         left = {divide_up(left.begin, 2), left.end / 2}) {
      if (left.begin % 2 == 1) span = hull(span, nodes_[left.begin]);
      if (left.end % 2 == 1) span = hull(span, nodes_[left.end - 1]);
    }
    return span;
  }

 private:
  std::size_t block_ = 1;
  std::vector<range> nodes_;  // A segment tree, with the blocks in its second half.
};

/// Estimates how many different rows of a part of a buffer some indices name, quickly enough for a forecast.
class index_sample {
 public:
  /// `named_by(i)` gives the rows that one of `count` indices names.
  template <class NamedBy>
  void assign(std::size_t count, NamedBy named_by) {
    stride_ = std::max<std::size_t>(count / tuning::packing::samples, 1);
    samples_.clear();
    std::vector<std::size_t> sorted;
    for (std::size_t i = 0; i < count / stride_; ++i) {
      constexpr std::size_t scatter = 2654435761;  // Or a stencil's samples might all be of one neighbour.
      const range rows = named_by(i * stride_ + i * scatter / 7 % stride_);
      samples_.push_back({rows.begin, static_cast<double>(rows.size() * stride_)});
      sorted.push_back(rows.begin);
    }
    std::ranges::sort(sorted);
    for (sample& each : samples_) {
      const auto alike = std::ranges::equal_range(sorted, each.row).size();
      if (alike >= tuning::packing::samples_of_a_hub) each.weight /= static_cast<double>(alike * stride_);
    }
  }

  [[nodiscard]] double rows_named(range indices, range part) const {
    const range own = intersection({indices.begin / stride_, indices.end / stride_}, {0, samples_.size()});
    const auto rows = static_cast<double>(part.size());
    if (own.size() < tuning::packing::fewest_samples || part.empty())
      return std::min(rows, static_cast<double>(indices.size()));
    double hits = 0;
    for (std::size_t i = own.begin; i < own.end; ++i)
      hits += samples_[i].row - part.begin < part.size() ? samples_[i].weight : 0;
    return std::max(-rows * std::expm1(-hits / rows), 1.0);  // As if they fell at random.
  }

 private:
  struct sample {
    std::size_t row;
    double weight;
  };

  std::size_t stride_ = 1;
  std::vector<sample> samples_;
};

}  // namespace yoke::detail
