#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/elements.hpp>
#include <yoke/detail/algorithm/even_bins.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/graph.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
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

/// Whether a Count, raised by one at a time, gets as far as `count`.
template <class Count>
constexpr bool reaches(std::uint64_t count) {
  return std::bit_width(count) <= std::numeric_limits<Count>::digits;
}

template <class Count>
struct store_counts {
  void operator()(view<const std::uint64_t> exact, view<Count> counts) const {
    for (std::size_t bin = 0; bin < counts.rows() * counts.columns(); ++bin) {
      if (std::is_integral_v<Count> && !reaches<Count>(exact[bin])) {
        fail_algorithm("histogram", "bin " + std::to_string(bin) + " has " + std::to_string(exact[bin]) +
                                        " elements, which is too many for the type of the counts");
      }
      counts[bin] = static_cast<Count>(exact[bin]);
    }
  }
};

/// An accumulation and not CUB, which would replace the sums of a device's earlier chunks.
template <class Compiler, class In, class Count, class BinOf>
node add_histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, BinOf bin_of) {
  const std::size_t bins = element_count(counts);
  if (bins == 0) fail_algorithm("histogram", "it needs at least one bin, and the counts are " + shape_text(counts));
  require_distinct("histogram", "the input and the counts", in, counts);
  auto marked = mark_as_it_is<Compiler, In>(std::move(bin_of));
  static_assert(std::is_integral_v<std::invoke_result_t<decltype(marked), const In&>>, "a bin must be an integer");
  count_in_bin<decltype(marked)> count{std::move(marked), bins};
  const std::size_t elements = element_count(in);
  if constexpr (!reaches<Count>(PTRDIFF_MAX)) {
    if (!reaches<Count>(elements)) {
      const buffer<std::uint64_t> exact(counts.rows(), counts.columns());
      graph steps;
      steps.for_each("histogram", elements, read_elements(in), accumulate(exact), std::move(count));
      steps.host_task("histogram: store", read(exact), overwrite(counts), store_counts<Count>{});
      return tasks.compose("histogram", steps);
    }
  }
  return tasks.for_each("histogram", elements, read_elements(in), accumulate(counts), std::move(count));
}

}  // namespace detail

/// Sets counts[b] to the number of elements with bin_of(element) == b. Those outside the counts are left out.
template <class In, class Count, class BinOf, class Compiler = detail::this_compiler>
node histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, BinOf bin_of) {
  return detail::add_histogram<Compiler>(tasks, in, counts, std::move(bin_of));
}

/// The same with bins of equal width, from `lower` up to, but not including, `upper`. The bounds may be
/// numbers that the elements' type lacks, as 256 for bytes.
template <class In, class Count, class Compiler = detail::this_compiler>
node histogram(graph& tasks, const buffer<In>& in, const buffer<Count>& counts, detail::bin_bound lower,
               detail::bin_bound upper) {
  using even_bins = detail::even_bins<std::remove_const_t<In>>;
  detail::require_bounds<typename even_bins::real>(lower, upper);
  return detail::add_histogram<Compiler>(tasks, in, counts, even_bins(lower, upper, detail::element_count(counts)));
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
