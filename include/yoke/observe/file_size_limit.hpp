#pragma once

#include <sys/resource.h>

#include <cstddef>

namespace yoke::detail {

/// Under `ulimit -f`, a write that makes a file larger than allowed kills the process, so writers ask first.
inline bool may_write_file_of(std::size_t bytes) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

}  // namespace yoke::detail
