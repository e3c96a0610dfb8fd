#pragma once

#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/range.hpp>

#include <cstddef>
#include <span>
#include <utility>

// How the arguments of a body travel in a kernel's parameter, and where a block keeps its own copy of an accumulation.
namespace yoke::detail {

/// Hands out a block's dynamic shared memory, on the host.
class shared_layout {
 public:
  static constexpr std::size_t none = ~std::size_t{0};

  /// The kernel itself needs the first `reserved` bytes.
  explicit shared_layout(std::size_t reserved) : bytes_(reserved) {}

  /// An offset, or `none` when that much does not fit.
  std::size_t place(std::size_t bytes) {
    constexpr std::size_t capacity = std::size_t{48} << 10;  // What every GPU gives a block without being asked.
    constexpr std::size_t alignment = 16;
    const std::size_t offset = round_up(bytes_, alignment);
    if (bytes == 0 || offset + bytes > capacity) return none;
    bytes_ = round_up(offset + bytes, alignment);
    holds_sums_ = true;
    return offset;
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] bool holds_sums() const { return holds_sums_; }

 private:
  std::size_t bytes_;
  bool holds_sums_ = false;
};

/// A view or a value, which needs nothing of the block.
template <class Binder>
struct kernel_argument {
  static constexpr bool accumulates = false;
  Binder binder;

  kernel_argument(const binding& bound, shared_layout& /*shared*/) : binder(bound) {}

  [[nodiscard]] __device__ typename Binder::argument get() const { return binder.get(); }
  __device__ void clear() const {}
  __device__ void flush() const {}
};

/// Where the sums fit, each block adds in shared memory, and then touches each of the device's sums at most once.
template <class T, bool MayWrap>
struct kernel_argument<sum_binder<T, MayWrap>> {
  static constexpr bool accumulates = true;
  binding sums;
  std::size_t offset;
  unsigned private_count;  ///< 0 when the body adds straight to the device's sums.

  kernel_argument(const binding& bound, shared_layout& shared)
      : sums(bound),
        offset(shared.place(bound.window.size() * bound.columns * sizeof(T))),
        private_count(offset == shared_layout::none ? 0 : static_cast<unsigned>(bound.window.size() * bound.columns)) {}

  [[nodiscard]] __device__ accumulator<T> get() const {
    binding target = sums;
    if (private_count != 0) target.data = shared_memory() + offset;
    return accumulator<T>(view<T>(target, MayWrap));
  }

  __device__ void clear() const {
    for (unsigned i = threadIdx.x; i < private_count; i += blockDim.x) private_sums()[i] = T{};
  }

  __device__ void flush() const {
    const accumulator<T> totals(view<T>(sums, false));
    const std::size_t first = sums.window.begin * sums.columns;
    for (unsigned i = threadIdx.x; i < private_count; i += blockDim.x) {
      const T part = private_sums()[i];
      if (part != T{}) totals.add(first + i, part);
    }
  }

 private:
  [[nodiscard]] __device__ T* private_sums() const { return reinterpret_cast<T*>(shared_memory() + offset); }
};

template <std::size_t Position, class Binder>
struct argument_at : kernel_argument<Binder> {
  using kernel_argument<Binder>::kernel_argument;
};

template <class Positions, class... Binders>
struct argument_list;

/// All of a body's arguments. A GPU cannot use std::tuple.
template <std::size_t... Positions, class... Binders>
struct argument_list<std::index_sequence<Positions...>, Binders...> : argument_at<Positions, Binders>... {
  static constexpr bool any_sums = (kernel_argument<Binders>::accumulates || ...);

  argument_list([[maybe_unused]] std::span<const binding> bindings, [[maybe_unused]] shared_layout& shared)
      : argument_at<Positions, Binders>(bindings[Positions], shared)... {}

  /// Calls the body for one element. Without a grid, the row is the index. Indices go as temporaries, as on the CPU.
  template <bool Grid, class Body>
  __device__ decltype(auto) call(const Body& body, std::size_t row, [[maybe_unused]] std::size_t column) const {
    if constexpr (Grid) {
      return body(+row, +column, argument_at<Positions, Binders>::get()...);
    } else {
      return body(+row, argument_at<Positions, Binders>::get()...);
    }
  }

  /// All threads of a block call this before their first element.
  __device__ void clear_sums() const {
    if constexpr (any_sums) {
      (argument_at<Positions, Binders>::clear(), ...);
      __syncthreads();
    }
  }

  /// And this after their last.
  __device__ void flush_sums() const {
    if constexpr (any_sums) {
      __syncthreads();
      (argument_at<Positions, Binders>::flush(), ...);
    }
  }
};

template <class... Binders>
using kernel_arguments = argument_list<std::index_sequence_for<Binders...>, Binders...>;

}  // namespace yoke::detail
