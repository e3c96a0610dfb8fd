#pragma once

#include <sched.h>

#include <cstddef>

namespace yoke::detail {

/// Moves the calling thread to another of its cores, if it is on `core`. Linux often wakes a thread on its waker's
/// core, and then takes tens of milliseconds to part two that keep handing over. The thread's affinity ends as it was.
inline void leave_core(int core) noexcept {
  cpu_set_t allowed;
  if (core < 0 || sched_getcpu() != core || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(static_cast<std::size_t>(core), &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace yoke::detail
