#pragma once

#include <yoke/config.hpp>

#include <cstddef>
#include <type_traits>

// Keys and values lie in separate buffers, and a sort moves them together.
namespace yoke::detail {

/// A key, with its value if it has one.
template <class Key, class... Value>
struct record {
  Key key;
};

template <class Key, class Value>
struct record<Key, Value> {
  Key key;
  Value value;
};

template <class Less>
struct by_key {
  Less less;

  template <class Record>
  YOKE_HD bool operator()(const Record& a, const Record& b) const {
    return less(a.key, b.key);
  }
};

/// The separate arrays, seen as one of records.
template <class Key, class... Value>
struct record_arrays {
  using element = record<std::remove_const_t<Key>>;

  Key* keys;

  [[nodiscard]] YOKE_HD element get(std::size_t i) const { return {keys[i]}; }
  YOKE_HD void set(std::size_t i, const element& from) const { keys[i] = from.key; }
};

template <class Key, class Value>
struct record_arrays<Key, Value> {
  using element = record<std::remove_const_t<Key>, std::remove_const_t<Value>>;

  Key* keys;
  Value* values;

  [[nodiscard]] YOKE_HD element get(std::size_t i) const { return {keys[i], values[i]}; }
  YOKE_HD void set(std::size_t i, const element& from) const {
    keys[i] = from.key;
    values[i] = from.value;
  }
};

}  // namespace yoke::detail
