#pragma once

#include <yoke/buffer.hpp>
#include <yoke/detail/runtime/rank_group.hpp>
#include <yoke/executor.hpp>

#include <span>
#include <vector>

// What the trainer needs of an executor that may have several ranks. On a single host there is nothing to do.
namespace yoke::detail {

inline std::vector<device_info> all_devices(const executor& runner) {
  const rank_group* const ranks = ranks_of(runner);
  return ranks != nullptr ? ranks->devices() : describe_devices(*engine_of(runner));
}

template <class T>
void all_gather(const executor& runner, const buffer<T>& values) {
  if (rank_group* const ranks = ranks_of(runner)) ranks->all_gather(*handles::state(values));
}

/// Each rank has a controller, but their clocks differ.
template <class T>
void follow_rank_zero(const executor& runner, std::span<T> decision) {
  if (rank_group* const ranks = ranks_of(runner)) ranks->follow_rank_zero(std::as_writable_bytes(decision));
}

template <class T>
T as_on_rank_zero(const executor& runner, T decision) {
  follow_rank_zero(runner, std::span<T>(&decision, 1));
  return decision;
}

template <class Step>
void agree(const executor& runner, Step step) {
  if (rank_group* const ranks = ranks_of(runner)) {
    ranks->agree(step);
  } else {
    step();
  }
}

}  // namespace yoke::detail
