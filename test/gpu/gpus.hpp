#pragma once

#include <yoke/cuda.hpp>

#include <doctest/doctest.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "../replay_policies.hpp"

namespace yoke::test {

/// The GPUs take turns, so one card is enough for any number of devices with separate memories.
inline device gpu_at(int position, cuda_options options) {
  constexpr std::size_t modest_budget = std::size_t{128} << 20;
  if (!options.memory_bytes) options.memory_bytes = modest_budget;
  return cuda_device(position % static_cast<int>(cuda_devices().size()), options);
}

inline std::vector<device> gpus(int count, const cuda_options& options = {}) {
  std::vector<device> list;
  list.reserve(static_cast<std::size_t>(count));
  for (int position = 0; position < count; ++position) list.push_back(gpu_at(position, options));
  return list;
}

/// The message of the yoke::error that `action` throws, or nothing.
template <class Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const error& thrown) {
    return thrown.what();
  }
  return {};
}

inline bool mentions(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// Copies each chunk's rows, with no kernel.
struct copy_rows {
  void operator()(cuda_chunk chunk, view<const int> in, view<int> out) const {
    const std::size_t bytes = chunk.size() * in.columns() * sizeof(int);
    static_cast<void>(
        cudaMemcpyAsync(out.data(), in.data(), bytes, cudaMemcpyDefault, chunk.stream()));  // yoke checks.
  }
};

inline std::vector<int> distinct_values(std::size_t count) {
  std::vector<int> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<int>(3 * i + 1);
  return values;
}

}  // namespace yoke::test
