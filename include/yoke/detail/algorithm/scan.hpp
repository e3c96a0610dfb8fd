#pragma once

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/algorithm/passes.hpp>
#include <yoke/detail/algorithm/widening.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

// A scan in three steps, none of which exchanges the operands of `op`:
//
//   1. The devices find each block's total.
//   2. The host turns the totals into carries: for each block, the total of all before it.
//   3. The devices scan from the carries.
//
// Only a value for each block leaves a device, and the output is written once.
namespace yoke::detail {

enum class scan_kind : std::uint8_t { inclusive, exclusive };

/// Joins at least one element. Its quarters advance together, since one chain would wait for each result of `op`.
template <class T, class In, class Op>
T total_in_order(const In* first, std::size_t count, const Op& op) {
  const auto at = [first](std::size_t i) { return static_cast<T>(first[i]); };
  const std::size_t quarter = count / 4;
  T total = at(0);
  if (quarter > 0) {
    T second = at(quarter);
    T third = at(2 * quarter);
    T fourth = at(3 * quarter);
    for (std::size_t i = 1; i < quarter; ++i) {
      total = op(total, at(i));
      second = op(second, at(quarter + i));
      third = op(third, at(2 * quarter + i));
      fourth = op(fourth, at(3 * quarter + i));
    }
    total = op(op(total, second), op(third, fourth));
  }
  for (std::size_t i = quarter > 0 ? 4 * quarter : 1; i < count; ++i) total = op(total, at(i));
  return total;
}

template <class T, class Op>
struct totals_pass {
  std::size_t block;
  Op op;

  template <class In>
  void operator()(host_chunk chunk, view<In> in, view<T> totals) const {
    for_each_piece({chunk.begin(), chunk.end()}, block, [&](range part) {
      totals[part.begin / block] = total_in_order<T>(&in[part.begin], part.size(), op);
    });
  }
};

template <class T, class Op>
struct totals_to_carries {
  std::optional<T> init;
  Op op;

  /// Without `init` the first block has no carry, and keeps its total.
  void operator()(view<T> values) const {
    if (values.rows() == 0) return;
    T carry = init ? *init : values[0];
    for (std::size_t i = init ? 0 : 1; i < values.rows(); ++i) {
      const T next = op(carry, values[i]);
      values[i] = std::exchange(carry, next);
    }
  }
};

template <scan_kind Kind, class T, class Op>
struct scan_pass {
  std::size_t block;
  bool has_init;
  Op op;

  [[nodiscard]] bool has_carry(range part) const { return has_init || part.begin > 0; }

  /// Each block starts from its own carry, so that rounding does not depend on the chunks.
  template <class In, class Out>
  void operator()(host_chunk chunk, view<In> in, view<const T> carries, view<Out> out) const {
    for_each_piece({chunk.begin(), chunk.end()}, block, [&](range part) {
      const In* const from = &in[part.begin];
      Out* const to = &out[part.begin];
      if (has_carry(part)) {
        scan_from(carries[part.begin / block], from, part.size(), to);
      } else {
        const auto first = static_cast<T>(*from);
        *to = static_cast<Out>(first);
        scan_from(first, from + 1, part.size() - 1, to + 1);
      }
    });
  }

  template <class In, class Out>
  void scan_from(T carry, const In* from, std::size_t count, Out* to) const {
    local_body<Op> join = op;
    for (std::size_t i = 0; i < count; ++i) {
      const T next = join(carry, static_cast<T>(from[i]));
      to[i] = static_cast<Out>(Kind == scan_kind::inclusive ? next : carry);
      carry = next;
    }
  }
};

template <class Compiler, scan_kind Kind, class Init, class In, class Out, class Op>
node add_scan(graph& tasks, const buffer<In>& in, const buffer<Out>& out, std::optional<Init> given_init, Op op) {
  using T = joined_as<Init, Out, Op>;
  static_assert(converts_without_narrowing<std::remove_const_t<In>, Init>,
                "the elements would be narrowed to the type of init; write init in their type, as 0.0");
  static_assert(std::is_convertible_v<const T&, Out>, "the scan's values must convert to the output's elements");
  const std::string name = Kind == scan_kind::inclusive ? "inclusive_scan" : "exclusive_scan";
  require_one_column(name, in);
  require_one_shape(name, in, out);

  const std::optional<T> init(given_init);
  auto join = mark<Compiler, T, T, T>(std::move(op));
  using join_type = decltype(join);
  const blocks cut = blocks_of(in.rows());
  const buffer<T> by_block(cut.count());
  graph steps;
  task totals = pass_task<Compiler>(name + ": totals", cut, read(in), overwrite(by_block, cut),
                                    totals_pass<T, join_type>{cut.size, join});
  add_pass_and_summary(steps, std::move(totals), update(by_block), totals_to_carries<T, join_type>{init, join});
  add_pass<Compiler>(steps, name + ": scan", cut, read(in), read(by_block, cut), overwrite(out),
                     scan_pass<Kind, T, join_type>{cut.size, init.has_value(), join});
  return tasks.compose(name, steps);
}

}  // namespace yoke::detail
