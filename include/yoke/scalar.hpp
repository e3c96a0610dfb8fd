#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/node.hpp>

#include <memory>
#include <type_traits>
#include <utility>

namespace yoke {

/// One value that tasks can read and write. Like a buffer, it is a shared handle that cannot be assigned.
/// A scalar<const T> can only be read.
template <class T>
class scalar {
  static_assert(std::is_trivially_copyable_v<T>, "a scalar's type must be trivially copyable");
  using value_type = std::remove_const_t<T>;

 public:
  explicit scalar(const value_type& value = {}) : state_(detail::zeroed_storage({1, 1}, sizeof(T))) { store(value); }

  scalar(const scalar&) = default;
  scalar& operator=(const scalar&) = delete;
  ~scalar() = default;

  [[nodiscard]] value_type get() const {
    // Hold the lock through the copy, since another thread may start a run.
    detail::reentrant_lock& user = state_->user();
    const auto mine =
        user.held_above(detail::body_owner) ? std::unique_lock<detail::reentrant_lock>() : std::unique_lock(user);
    return *reinterpret_cast<const T*>(state_->read_on_host());
  }

  void set(const value_type& value) const
    requires(!std::is_const_v<T>)
  {
    store(value);
  }

  /// The task, when graph::reduce returned this scalar.
  operator node() const { return source_; }  // NOLINT(google-explicit-constructor)

 private:
  friend struct detail::handles;
  scalar(detail::handles /*library*/, std::shared_ptr<detail::shared_storage> state, node source = {})
      : state_(std::move(state)), source_(std::move(source)) {}

  void store(const value_type& value) const { state_->replace_contents(&value); }

  std::shared_ptr<detail::shared_storage> state_;
  node source_;
};

template <class T>
scalar(T) -> scalar<T>;

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
