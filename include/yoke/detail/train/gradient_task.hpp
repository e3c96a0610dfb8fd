#pragma once

#include <yoke/detail/train/lane_team.hpp>
#include <yoke/detail/train/update_kernels.hpp>
#include <yoke/train/samples.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

// From the user's kernel and data set to the task that adds up one part of a batch.
namespace yoke::detail {

struct gradient_part {
  std::size_t device = 0;
  std::size_t row = 0;  ///< Of the sums.
  bool gathered = false;
  buffer<std::size_t> indices;
  scalar<range> positions;  ///< Which of the indices are its samples in this step.
  std::shared_ptr<lane_team> team;
};

/// A kernel and its data set, with their types erased.
struct gradient_kernel {
  std::size_t samples = 0;
  std::size_t sample_bytes = 0;
  bool runs_on_host = false;
  bool runs_on_gpu = false;
  std::function<node(graph&, const gradient_part&, const buffer<float>& sums)> add_task;
  /// Adds a task that only reads the data set.
  std::function<void(graph&)> add_reader;
};

template <class Chunk>
Chunk with_indices(Chunk chunk, range indices, std::size_t lane) {
  static_cast<chunk_base&>(chunk) = chunk_base({indices, {}, chunk.device(), lane});
  return chunk;
}

template <class Kernel, class Chunk, class... Columns>
inline constexpr bool adds_gradient_on =
    kernel_takes<Kernel, Chunk, view<const float>, view<float>, train::samples<Columns>...>;

template <class Kernel, class Chunk, class... Columns>
struct gradient_body {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<lane_team> team;
  bool gathered = false;

  void operator()(Chunk chunk, range positions, view<const std::size_t> indices, view<const float> parameters,
                  view<float> sums, view<const Columns>... data) const {
    const auto add = [&](range part, std::size_t lane, float* to) {
      const binding shaped{
          reinterpret_cast<std::byte*>(to), {0, parameters.rows()}, parameters.rows(), parameters.columns()};
      call_kernel(*kernel, with_indices(chunk, part, lane), parameters, view<float>(shaped, false),
                  train::samples<Columns>(data.data(), data.columns(), indices.data() + positions.begin, gathered)...);
    };
    if constexpr (std::is_same_v<Chunk, host_chunk>) {
      team->sum(positions.size(), {sums.data(), sums.columns()}, add);
    } else {
      // Found through the stream's type, in the header that the kernel needs too. yoke checks for errors afterwards.
      static_cast<void>(cudaMemsetAsync(sums.data(), 0, sums.columns() * sizeof(float), chunk.stream()));
      add({0, positions.size()}, chunk.lane(), sums.data());
    }
  }
};

template <class Kernel, class... Columns>
auto make_gradient_body(const std::shared_ptr<const Kernel>& kernel, const gradient_part& part) {
  gradient_body<Kernel, host_chunk, Columns...> on_host{kernel, part.team, part.gathered};
  gradient_body<Kernel, cuda_chunk, Columns...> on_gpu{kernel, nullptr, part.gathered};
  if constexpr (!adds_gradient_on<Kernel, cuda_chunk, Columns...>) {
    return on_host;
  } else if constexpr (!adds_gradient_on<Kernel, host_chunk, Columns...>) {
    return on_gpu;
  } else {
    return kernels{on_host, on_gpu};
  }
}

template <class Kernel, class... T>
gradient_kernel erase_gradient(Kernel kernel, const buffer<float>& parameters, const buffer<T>&... data) {
  static_assert(sizeof...(T) > 0, "a data set needs at least one buffer");
  constexpr bool on_host = adds_gradient_on<Kernel, host_chunk, std::remove_const_t<T>...>;
  constexpr bool on_gpu = adds_gradient_on<Kernel, cuda_chunk, std::remove_const_t<T>...>;
  static_assert(
      on_host || on_gpu,
      "a gradient kernel must be callable as const with a host_chunk or cuda_chunk, view<const float> for the "
      "parameters, view<float> for the gradient, and samples<T> for each buffer of the data set");
  const auto [fewest, most] = std::minmax({data.rows()...});
  if (fewest != most) {
    throw error("trainer: the data set's buffers need a row for each sample, but have " + std::to_string(fewest) +
                " and " + std::to_string(most) + " rows");
  }
  if (most == 0) throw error("trainer: the data set has no samples");
  if (((handles::state(data) == handles::state(parameters)) || ...))
    throw error("trainer: the parameters are also part of the data set");

  gradient_kernel erased{most, (... + (data.columns() * sizeof(T))), on_host, on_gpu};
  erased.add_task = [=, kernel = std::make_shared<const Kernel>(std::move(kernel))](
                        graph& tasks, const gradient_part& part, const buffer<float>& sums) {
    const auto add = [&](auto... samples) {
      return tasks.task("gradient", read(part.positions), read(part.indices), read(parameters),
                        overwrite(sums, rows(part.row, part.row + 1)), std::move(samples)...,
                        make_gradient_body<Kernel, std::remove_const_t<T>...>(kernel, part));
    };
    return (part.gathered ? add(gather(data, part.indices)...) : add(read(data)...)).only_on({part.device});
  };
  erased.add_reader = [=](graph& tasks) { tasks.host_task("data set", read(data)..., [](view<const T>...) {}); };
  return erased;
}

}  // namespace yoke::detail
