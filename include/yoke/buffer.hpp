#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <ranges>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace yoke {

/// A table of rows that lives wherever tasks need it. Copies of the handle share the storage. It cannot be assigned,
/// because tasks bind the storage and not the variable.
template <class T>
class buffer {
  static_assert(std::is_trivially_copyable_v<T>, "a buffer's elements must be trivially copyable");
  static_assert(alignof(T) <= detail::allocation_alignment, "a buffer's elements may be aligned to 256 at most");
  using element = std::remove_const_t<T>;

 public:
  /// Zeroed.
  explicit buffer(std::size_t rows, std::size_t columns = 1)
      : state_(detail::zeroed_storage({rows, columns}, sizeof(T))) {}

  /// A 3-D grid, zeroed. Each row is a plane, whose columns() are `lines` x `depth`.
  buffer(std::size_t rows, std::size_t lines, std::size_t depth)
      : state_(detail::zeroed_grid(rows, lines, depth, sizeof(T))) {}

  /// One row for each element. A vector that is moved in is not copied.
  explicit buffer(std::vector<element> values) : state_(adopt(std::move(values))) {}

  buffer(const buffer&) = default;
  buffer& operator=(const buffer&) = delete;
  ~buffer() = default;

  [[nodiscard]] std::size_t rows() const { return state_->rows(); }
  [[nodiscard]] std::size_t columns() const { return state_->columns(); }

  /// The current data, good until the next epoch starts.
  [[nodiscard]] std::span<const T> read() const {
    return {reinterpret_cast<const T*>(state_->read_on_host()), rows() * columns()};
  }

  /// Like read(), and drops the devices' copies.
  [[nodiscard]] std::span<T> write() const
    requires(!std::is_const_v<T>)
  {
    return {reinterpret_cast<T*>(state_->write_on_host()), rows() * columns()};
  }

  /// The same for some rows. The others are neither moved nor dropped.
  [[nodiscard]] std::span<const T> read(range part) const {
    return {reinterpret_cast<const T*>(state_->read_on_host(part)), part.size() * columns()};
  }

  [[nodiscard]] std::span<T> write(range part) const
    requires(!std::is_const_v<T>)
  {
    return {reinterpret_cast<T*>(state_->write_on_host(part)), part.size() * columns()};
  }

 private:
  friend struct detail::handles;
  buffer(detail::handles /*library*/, std::shared_ptr<detail::shared_storage> state) : state_(std::move(state)) {}

  static std::shared_ptr<detail::shared_storage> adopt(std::vector<element> values) {
    const shape size{values.size(), 1};
    detail::host_block block;
    if constexpr (std::is_same_v<element, bool>) {  // Its vector holds bits.
      block = detail::host_block::zeroed(size.rows * sizeof(bool));
      std::ranges::copy(values, reinterpret_cast<bool*>(block.data));
    } else {
      const auto owner = std::make_shared<std::vector<element>>(std::move(values));
      block = {reinterpret_cast<std::byte*>(owner->data()), size.rows * sizeof(T), owner, nullptr};
    }
    return detail::storage_over(size, sizeof(T), std::move(block));
  }

  std::shared_ptr<detail::shared_storage> state_;
};

template <class T>
buffer(std::vector<T>) -> buffer<T>;

/// A buffer over the caller's memory, which is read when a run starts and is current again when it returns.
/// Constant memory gives a buffer<const T>, which tasks can only read.
template <std::ranges::contiguous_range Memory>
  requires std::ranges::borrowed_range<Memory>
auto borrow(Memory&& memory, std::size_t columns = 1) {
  using T = std::remove_reference_t<std::ranges::range_reference_t<Memory>>;
  const std::span<T> elements(std::forward<Memory>(memory));
  auto* data = const_cast<std::byte*>(std::as_bytes(elements).data());  // Never written when T is const.
  return detail::handles::make<buffer<T>>(
      detail::storage_over(detail::borrowed_shape(elements.size(), columns), sizeof(T),
                           detail::host_block{data, elements.size_bytes(), nullptr, nullptr}));
}

/// Between epochs, exchanges the contents of two buffers of one shape, device copies included.
template <class T>
  requires(!std::is_const_v<T>)
void swap_contents(const buffer<T>& a, const buffer<T>& b) {
  if (a.rows() != b.rows() || a.columns() != b.columns()) {
    const auto text = [](const buffer<T>& of) {
      return std::to_string(of.rows()) + " x " + std::to_string(of.columns());
    };
    throw error("swap_contents needs buffers of one shape, not " + text(a) + " and " + text(b));
  }
  auto* first = detail::handles::state(a).get();
  auto* second = detail::handles::state(b).get();
  if (first == second) return;
  if (std::less{}(second, first)) std::swap(first, second);
  // Both at once where that is possible: holding one while waiting for the other could block a run's predicate.
  std::unique_lock first_user(first->user(), std::defer_lock);
  std::unique_lock second_user(second->user(), std::defer_lock);
  if (detail::body_owner == nullptr) std::lock(first_user, second_user);
  const auto first_lock = first->await_lock();
  const auto second_lock = second->await_lock();
  first->exchange_with(*second);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
