#pragma once

#include <yoke/detail/launch/binders.hpp>
#include <yoke/detail/launch/cuda/last_block.cuh>
#include <yoke/detail/launch/cuda/launch_kernel.cuh>
#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

// How the arguments of a body travel in a kernel's parameter, and where a block keeps its own copy of an accumulation.
namespace yoke::detail {

/// Under this, a sum of two numbers still fits in 32 bits.
inline constexpr std::size_t small_limit = std::size_t{1} << 31U;

/// Tells the compiler that a number fits in 32 bits.
__device__ inline std::size_t as_small(std::size_t number) { return static_cast<unsigned>(number); }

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

template <class Binder>
struct kernel_argument;

/// A view, which needs nothing of the block.
template <class T, bool MayWrap>
struct kernel_argument<view_binder<T, MayWrap>> {
  static constexpr bool accumulates = false;
  binding bound;

  kernel_argument(const binding& from, shared_layout& /*shared*/) : bound(from) {}

  [[nodiscard]] __device__ view<T> get() const { return {bound, MayWrap}; }

  /// Where row 0 would be. The device need not have it.
  [[nodiscard]] std::byte* origin() const {
    const std::size_t skipped = bound.window.begin * bound.columns * sizeof(T);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(bound.data) - skipped);
  }

  /// The same view, for a buffer whose shape is known to be small. The compiler then needs no 64-bit multiplication,
  /// and cancels the window's offset against the view's own.
  [[nodiscard]] __device__ view<T> get(std::byte* origin) const {
    const std::size_t columns = as_small(bound.columns);
    const std::size_t first = as_small(bound.window.begin);
    auto* const data = reinterpret_cast<std::remove_const_t<T>*>(origin) + first * columns;
    return {{reinterpret_cast<std::byte*>(data),
             {first, bound.window.end},
             as_small(bound.rows),
             columns,
             false,
             bound.depth},
            MayWrap};
  }

  __device__ void clear() const {}
  __device__ void flush() const {}
  __device__ void merge() const {}
};

template <class T>
struct kernel_argument<column_binder<T>> {
  static constexpr bool accumulates = false;
  column_binder<T> columns;

  kernel_argument(const binding& from, shared_layout& /*shared*/) : columns(from) {}

  [[nodiscard]] static std::byte* origin() { return nullptr; }
  [[nodiscard]] __device__ view<T> get(std::byte* /*origin*/ = nullptr) const { return columns.get(); }
  __device__ void clear() const {}
  __device__ void flush() const {}
  __device__ void merge() const {}
};

/// A scalar travels in the parameter, unless the device has it.
template <class T>
struct kernel_argument<value_binder<T>> {
  static constexpr bool accumulates = false;
  const T* on_device;
  alignas(T) unsigned char value[sizeof(T)] = {};  // NOLINT(modernize-avoid-c-arrays)

  kernel_argument(const binding& bound, shared_layout& /*shared*/)
      : on_device(bound.is_device_value ? reinterpret_cast<const T*>(bound.data) : nullptr) {
    if (on_device == nullptr) std::memcpy(value, bound.data, sizeof(T));
  }

  [[nodiscard]] static std::byte* origin() { return nullptr; }
  [[nodiscard]] __device__ T get(std::byte* /*origin*/ = nullptr) const {
    if (on_device != nullptr) return *on_device;
    return *reinterpret_cast<const T*>(value);
  }
  __device__ void clear() const {}
  __device__ void flush() const {}
  __device__ void merge() const {}
};

/// Where the sums fit, each block adds in shared memory, and then touches each of the device's sums at most once.
template <class T, bool MayWrap, accumulation Kind>
struct kernel_argument<sum_binder<T, MayWrap, Kind>> {
  static constexpr bool accumulates = true;
  binding sums;
  std::size_t offset;
  unsigned private_count;  ///< 0 when the body adds straight to the device's sums.
  bool keeps_totals = false;
  std::byte* totals = nullptr;  ///< Null unless the kernel merges the sums too.

  kernel_argument(const binding& bound, shared_layout& shared)
      : sums(bound),
        offset(shared.place(bound.window.size() * bound.columns * sizeof(T))),
        private_count(offset == shared_layout::none ? 0 : static_cast<unsigned>(bound.window.size() * bound.columns)) {}

  [[nodiscard]] static std::byte* origin() { return nullptr; }
  [[nodiscard]] __device__ accumulator<T> get(std::byte* /*origin*/ = nullptr) const {
    binding target = sums;
    if (private_count != 0) target.data = shared_memory() + offset;
    return accumulator<T>(view<T>(target, MayWrap), Kind);
  }

  __device__ void clear() const {
    for (unsigned i = threadIdx.x; i < private_count; i += blockDim.x) private_sums()[i] = identity_of<T, Kind>;
  }

  __device__ void flush() const {
    const accumulator<T> of_device(view<T>(sums, false), Kind);
    const std::size_t first = sums.window.begin * sums.columns;
    for (unsigned i = threadIdx.x; i < private_count; i += blockDim.x) {
      const T part = private_sums()[i];
      if (part != identity_of<T, Kind>) of_device.add(first + i, part);
    }
  }

  void merge_into(std::byte* target, bool keeps_target) {
    totals = target;
    keeps_totals = keeps_target;
  }

  __device__ void merge() const {
    if constexpr (Kind == accumulation::sum && sizeof(T) <= sizeof(double)) {
      if (totals == nullptr) return;
      merge_by_block(reinterpret_cast<T*>(sums.data), reinterpret_cast<T*>(totals),
                     static_cast<unsigned>(sums.window.size() * sums.columns), keeps_totals);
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
  unsigned* block_counter = nullptr;  ///< Null unless the kernel merges some sums.

  argument_list([[maybe_unused]] std::span<const binding> bindings, [[maybe_unused]] shared_layout& shared)
      : argument_at<Positions, Binders>(bindings[Positions], shared)... {}

  /// Has the last block to end add the sums of that access to `totals`. The blocks count themselves in `counter`.
  void merge_at_end(std::size_t access, std::byte* totals, bool keeps_totals, unsigned* counter) {
    block_counter = counter;
    [[maybe_unused]] const auto aim = [=]<class Argument>(Argument& each, std::size_t position) {
      if constexpr (Argument::accumulates) {
        if (position == access) each.merge_into(totals, keeps_totals);
      }
    };
    (aim(static_cast<argument_at<Positions, Binders>&>(*this), Positions), ...);
  }

  /// Calls `use` with the body's arguments. Each is made once, so a scalar is loaded once for all of a thread's
  /// elements.
  template <class Use>
  __device__ void unpack(const Use& use) const {
    use(argument_at<Positions, Binders>::get()...);
  }

  /// The same, from what with_origins() has given.
  template <class Use, class... Bytes>
  __device__ void unpack_from(const Use& use, Bytes*... origins) const {
    use(argument_at<Positions, Binders>::get(origins)...);
  }

  template <class Use>
  auto with_origins(const Use& use) const {
    return use(argument_at<Positions, Binders>::origin()...);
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
      if (block_counter != nullptr && is_last_block(block_counter)) (argument_at<Positions, Binders>::merge(), ...);
    }
  }
};

/// Without a grid, the row is the index. Everything goes as a temporary, as on the CPU.
template <bool Grid, class Body, class... Arguments>
__device__ decltype(auto) call_body(const Body& body, std::size_t row, [[maybe_unused]] std::size_t column,
                                    const Arguments&... arguments) {
  if constexpr (Grid) {
    return body(+row, +column, Arguments(arguments)...);
  } else {
    return body(+row, Arguments(arguments)...);
  }
}

template <class... Binders>
using kernel_arguments = argument_list<std::index_sequence_for<Binders...>, Binders...>;

}  // namespace yoke::detail
