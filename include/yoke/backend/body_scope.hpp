#pragma once

#include <yoke/config.hpp>

#include <utility>

namespace yoke::detail {

class completion_sink;

/// The executor whose body this thread is running, if any. A body that waited for its own run would never end.
YOKE_DETAIL_SHARED inline thread_local const completion_sink* body_owner = nullptr;

/// Back ends put one around every call of a launcher.
class body_scope {
 public:
  explicit body_scope(const completion_sink& owner) : outer_(std::exchange(body_owner, &owner)) {}
  body_scope(const body_scope&) = delete;
  body_scope& operator=(const body_scope&) = delete;
  ~body_scope() { body_owner = outer_; }

 private:
  const completion_sink* outer_;
};

}  // namespace yoke::detail
