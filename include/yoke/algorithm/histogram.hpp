#pragma once
#include <yoke/impl/hide_macros.hpp>

#include <yoke/algorithm/detail/arguments.hpp>
#include <yoke/algorithm/detail/elements.hpp>
#include <yoke/algorithm/detail/functions.hpp>
#include <yoke/graph.hpp>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace yoke {
namespace detail {

template <class BinOf>
struct count_in_bin {
  BinOf bin_of;
  std::size_t bins;

  template <class In, class Count>
  YOKE_HD void operator()(std::size_t i, view<In> in, accumulator<Count> counts) const {
    const auto bin = static_cast<std::size_t>(bin_of(in[i]));  // A negative one becomes huge.
    if (bin < bins) counts.add(bin, Count{1});
  }
};

/// Equal bins from `lower` up to `upper`. Offsets are exact for integers, and in double precision otherwise.
template <class T>
class even_bins {
  static_assert(std::is_arithmetic_v<T> && (std::is_floating_point_v<T> || sizeof(T) <= sizeof(std::uint64_t)),
                "even bins need floating-point numbers or integers of up to 64 bits; pass a function for the bin");
  using offset = std::conditional_t<std::is_integral_v<T>, std::uint64_t, std::common_type_t<T, double>>;

 public:
  even_bins(T lower, T upper, std::size_t bins) : lower_(lower), upper_(upper), bins_(bins), width_(offset_of(upper)) {
    if (!(lower < upper)) fail_algorithm("histogram", "the lower bound must be less than the upper");
    if (overflows()) fail_algorithm("histogram", "the distance between the bounds, times the bins, overflows");
  }

  YOKE_HD std::size_t operator()(T value) const {
    if (!(lower_ <= value && value < upper_)) return bins_;
    const auto bin = static_cast<std::size_t>(offset_of(value) * static_cast<offset>(bins_) / width_);
    return bin < bins_ ? bin : bins_ - 1;  // Rounding can lift a value just under the upper bound.
  }

 private:
  [[nodiscard]] YOKE_HD offset offset_of(T value) const {
    return static_cast<offset>(value) - static_cast<offset>(lower_);
  }

  [[nodiscard]] bool overflows() const {
    if constexpr (std::is_integral_v<T>) {
      return bins_ > UINT64_MAX / width_;
    } else {
      return !std::isfinite(width_ * static_cast<offset>(bins_));
    }
  }

  T lower_;
  T upper_;
  std::size_t bins_;
  offset width_;
};

/// An accumulation and not CUB, which would replace the sums of a device's earlier chunks.
template <class Compiler, class In, class Count, class BinOf>
node add_histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, BinOf bin_of) {
  const std::size_t bins = element_count(counts);
  if (bins == 0) fail_algorithm("histogram", "it needs at least one bin, and the counts are " + shape_text(counts));
  require_distinct("histogram", "the input and the counts", in, counts);
  auto marked = mark_as_it_is<Compiler, In>(std::move(bin_of));
  static_assert(std::is_integral_v<std::invoke_result_t<decltype(marked), const In&>>, "a bin must be an integer");
  return tasks.for_each("histogram", element_count(in), read_elements(in), accumulate(counts),
                        count_in_bin<decltype(marked)>{std::move(marked), bins});
}

}  // namespace detail

/// Sets counts[b] to the number of elements with bin_of(element) == b. Those outside the counts are left out.
template <class In, class Count, class BinOf, class Compiler = detail::this_compiler>
node histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, BinOf bin_of) {
  return detail::add_histogram<Compiler>(tasks, in, counts, std::move(bin_of));
}

/// The same with bins of equal width, from `lower` up to, but not including, `upper`.
template <class In, class Count, class Compiler = detail::this_compiler>
node histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, std::remove_const_t<In> lower,
               std::remove_const_t<In> upper) {
  const detail::even_bins<std::remove_const_t<In>> bins(lower, upper, detail::element_count(counts));
  return detail::add_histogram<Compiler>(tasks, in, counts, bins);
}

}  // namespace yoke

#include <yoke/impl/restore_macros.hpp>
