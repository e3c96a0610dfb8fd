#pragma once

#include <yoke/detail/algorithm/sort.hpp>
#include <yoke/detail/algorithm/stepwise_pass.hpp>
#include <yoke/sparse.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

namespace yoke::detail {

// sort_by_key for values with columns. Each key is sorted with the number of its row, and the rows then follow.

struct number_rows {
  [[nodiscard]] static range steps(range rows) { return rows; }
  YOKE_HD static void step(std::size_t i, view<std::size_t> origins) { origins[i] = i; }
};

template <class Value>
struct copy_elements {
  std::size_t columns;

  [[nodiscard]] range steps(range rows) const { return {rows.begin * columns, rows.end * columns}; }
  YOKE_HD static void step(std::size_t i, view<const Value> from, view<Value> to) { to[i] = from[i]; }
};

template <class Value>
struct take_rows {
  std::size_t columns;

  [[nodiscard]] range steps(range rows) const { return {rows.begin * columns, rows.end * columns}; }
  YOKE_HD void step(std::size_t i, view<const std::size_t> origins, view<const Value> from, view<Value> to) const {
    to[i] = from(origins[i / columns], i % columns);
  }
};

/// One task, so that neither an exception nor a stop leaves keys without their values.
template <class Key, class Value>
struct store_rows {
  void operator()(view<const Key> sorted, view<const std::size_t> origins, view<Key> keys, view<Value> values,
                  view<Value> old) const {
    std::copy(values.begin(), values.end(), old.begin());
    std::copy(sorted.begin(), sorted.end(), keys.begin());
    for (std::size_t i = 0; i < values.rows() && values.columns() > 0; ++i)
      std::copy_n(&old(origins[i], 0), values.columns(), &values(i, 0));
  }
};

template <class Compiler, class Less, class Key, class Value>
node add_sort_of_rows(graph& tasks, const std::string& name, Less less, const buffer<Key>& keys,
                      const buffer<Value>& values) {
  const blocks cut = sort_blocks_of(keys.rows());
  const buffer<Key> sorted(keys.rows());
  const buffer<std::size_t> origins(keys.rows());
  const buffer<Value> old(values.rows(), values.columns());
  const stepwise_pass<copy_elements<Key>> copy_keys{{1}};
  const stepwise_pass<take_rows<Value>> take{{values.columns()}};
  graph steps;
  add_sort_steps<Compiler>(steps, name, keys.rows() * (sizeof(Key) + 2 * values.columns() * sizeof(Value)),
                           std::move(less), sorted, origins);
  add_in_variants(steps, 1U << sort_variant::on_the_host, [&] {
    steps.host_task(name + ": move values", read(sorted), read(origins), update(keys), update(values), overwrite(old),
                    store_rows<Key, Value>{});
  });
  add_in_variants(steps, 1U << sort_variant::on_one_device | 1U << sort_variant::by_exchange, [&] {
    add_pass<Compiler>(steps, name + ": set values aside", cut, read(values), overwrite(old),
                       stepwise_pass<copy_elements<Value>>{{values.columns()}});
    add_pass<Compiler>(steps, name + ": store keys", cut, read(sorted), overwrite(keys), copy_keys);
  });
  add_in_variants(steps, 1U << sort_variant::on_one_device, [&] {
    add_pass<Compiler>(steps, name + ": move values", cut, read(origins), read(old, whole), overwrite(values), take);
  });
  add_in_variants(steps, 1U << sort_variant::by_exchange, [&] {
    add_pass<Compiler>(steps, name + ": move values", cut, read(origins),
                       read(old, indexed_by<std::size_t, default_mapper, Compiler>(origins)), overwrite(values), take);
  });
  graph all;
  add_pass<Compiler>(all, name + ": number", cut, overwrite(origins), stepwise_pass<number_rows>{});
  add_pass<Compiler>(all, name + ": copy keys", cut, read(keys), overwrite(sorted), copy_keys);
  all.compose(name, steps);
  return tasks.compose(name, all);
}

}  // namespace yoke::detail
