#pragma once

#include <yoke/detail/algorithm/merge.hpp>
#include <yoke/detail/algorithm/order.hpp>
#include <yoke/detail/algorithm/passes.hpp>
#include <yoke/detail/algorithm/records.hpp>
#include <yoke/detail/algorithm/sample_sort.hpp>
#include <yoke/detail/algorithm/sort_pass.hpp>

#include <cstddef>
#include <string>
#include <utility>

// sort and sort_by_key.
namespace yoke::detail {

namespace sort_variant {
/// The devices turn chunks into sorted runs, which the host merges. It needs no device to hold much.
inline constexpr unsigned on_the_host = 0;
inline constexpr unsigned on_one_device = 1;
inline constexpr unsigned by_exchange = 2;
}  // namespace sort_variant

/// Each device needs room for all the rows twice, for `other_bytes`, and for scratch.
template <class Order, class Key, class... Value>
auto sort_variant_for(std::size_t rows, std::size_t other_bytes) {
  const std::size_t bytes =
      other_bytes + rows * (2 * sizeof(record<Key, Value...>) + sort_scratch_per_row<Key, Value...>);
  return [rows, bytes](const device_outline& devices) {
    // A comparison that throws on a CPU thread would leave the keys half replaced.
    const bool suits = rows > 0 && rows < (std::size_t{1} << 31U) && bytes <= devices.least_budget &&
                       (is_radix_order<Order> || devices.are_gpus);
    if (!suits) return sort_variant::on_the_host;
    return devices.count == 1 ? sort_variant::on_one_device : sort_variant::by_exchange;
  };
}

/// `steps` is empty. Tasks that follow in it may be in the same variants.
template <class Compiler, class Less, class Key, class... Value>
void add_sort_steps(graph& steps, const std::string& name, std::size_t other_bytes, Less less, const buffer<Key>& keys,
                    const buffer<Value>&... values) {
  auto order = order_from<Compiler, Key>(std::move(less));
  using pass = sort_pass<decltype(order), Key, Value...>;
  const blocks cut = sort_blocks_of(keys.rows());
  add_in_variants(steps, 1U << sort_variant::on_the_host | 1U << sort_variant::by_exchange, [&] {
    add_pass<Compiler>(steps, name + ": runs", cut, update(keys), update(values)..., pass{cut.size, order});
  });
  add_in_variants(steps, 1U << sort_variant::on_the_host, [&] { add_merge(steps, name, cut, order, keys, values...); });
  choose_variant_by(steps, sort_variant_for<decltype(order), Key, Value...>(keys.rows(), other_bytes));
  if (keys.rows() == 0) return;
  add_in_variants(steps, 1U << sort_variant::on_one_device, [&] {
    add_whole_pass<Compiler>(steps, name + ": all", update(keys), update(values)..., pass{0, order});
  });
  add_in_variants(steps, 1U << sort_variant::by_exchange,
                  [&] { add_exchange<Compiler>(steps, name, cut, order, keys, values...); });
}

template <class Compiler, class Less, class Key, class... Value>
node add_sort(graph& tasks, const std::string& name, Less less, const buffer<Key>& keys,
              const buffer<Value>&... values) {
  graph steps;
  add_sort_steps<Compiler>(steps, name, 0, std::move(less), keys, values...);
  return tasks.compose(name, steps);
}

}  // namespace yoke::detail
