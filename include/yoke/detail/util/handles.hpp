#pragma once

#include <utility>

namespace yoke::detail {

/// The library's way into the public handles.
struct handles {
  template <class Handle>
  static const auto& state(const Handle& handle) {
    return handle.state_;
  }

  template <class Executor>
  static const auto& ranks(const Executor& runner) {
    return runner.ranks_;
  }

  template <class Handle, class... Parts>
  static Handle make(Parts&&... parts) {
    return Handle(handles{}, std::forward<Parts>(parts)...);
  }
};

}  // namespace yoke::detail
