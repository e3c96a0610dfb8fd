#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/config.hpp>
#include <yoke/detail/util/printable.hpp>

#include <stdexcept>
#include <string>
#include <string_view>

namespace yoke {

/// The base of everything the library throws.
class YOKE_DETAIL_SHARED error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

inline std::string in_quotes(std::string_view name) { return '"' + printable(name) + '"'; }

[[noreturn]] inline void fail_task(std::string_view task, const std::string& cause) {
  throw error("task " + in_quotes(task) + ": " + cause);
}

}  // namespace detail
}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
