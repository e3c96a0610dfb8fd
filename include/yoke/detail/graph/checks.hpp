#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

// What can be found wrong with a task from its declaration alone.
namespace yoke::detail {

inline void check_size(const task& job) {
  constexpr auto most = static_cast<std::size_t>(PTRDIFF_MAX);
  if (job.size > most || job.columns > most || (job.columns != 0 && job.size > most / job.columns)) {
    const std::string columns = job.columns == 1 ? "" : " x " + std::to_string(job.columns);
    fail_task(job.name,
              "its size, " + std::to_string(job.size) + columns + ", overflows; was a negative number passed?");
  }
}

inline void check_fit(const task& job, const access& through) {
  if (job.size == 0) return;
  const storage& buffer = *through.buffer;
  const mapping::rule kind = through.map.kind;
  if (kind == mapping::rule::halo || kind == mapping::rule::periodic) {
    const std::size_t overhang = kind == mapping::rule::halo && buffer.rows() > 0 ? through.map.reach : 0;
    if (job.size > buffer.rows() && job.size - buffer.rows() > overhang) {
      fail_task(job.name, "its size, " + std::to_string(job.size) + ", exceeds " + job.describe(through));
    }
    if (through.writes() && job.columns > buffer.columns() && job.columns > 1) {
      fail_task(job.name, "its " + std::to_string(job.columns) + " columns exceed the " +
                              std::to_string(buffer.columns()) + " of " + job.describe(through));
    }
  }
  if (through.writes() && wraps(job.window(through, job.indices()), buffer.rows())) {
    fail_task(job.name, job.describe(through) + " cannot be written through periodic()");
  }
  static_cast<void>(job.window(through, job.indices()));  // Throws when a mapper leaves the buffer.
}

/// A mapper maps a sub-range inside its parent's result, so two indices conflict only if the two sides of some cut do.
inline void check_race(const task& job, const access& written, const access& other) {
  const std::size_t rows = written.buffer->rows();
  const auto check_cut = [&](std::size_t cut) {
    const range low{0, cut};
    const range high{cut, job.size};
    if (windows_overlap(job.window(written, low), job.window(other, high), rows) ||
        (&written != &other && windows_overlap(job.window(written, high), job.window(other, low), rows))) {
      fail_task(job.name, "a race on " + job.describe(written) + ": indices on both sides of " + std::to_string(cut) +
                              " touch a row that one of them writes; write to another buffer, or use accumulate");
    }
  };
  if (!windows_overlap(job.window(written, job.indices()), job.window(other, job.indices()), rows)) return;
  const bool custom = written.map.kind == mapping::rule::custom || other.map.kind == mapping::rule::custom;
  const std::size_t last_cut = custom ? job.size - 1 : 1;  // The stock mappers look the same at every cut.
  for (std::size_t cut = 1; cut <= last_cut; ++cut) check_cut(cut);
}

inline void check_races(const task& job, std::size_t declared) {
  for (std::size_t i = 0; i < declared; ++i) {
    const access& written = job.accesses[i];
    if (job.columns > 1 && job.size == 1 && written.writes() && written.map.same_for_all()) {
      fail_task(job.name, "a race on " + job.describe(written) + ": every index writes all of it");
    }
    const auto wraps_onto_it = [&](const access& other) {
      return other.buffer == written.buffer && wraps(job.window(other, job.indices()), other.buffer->rows());
    };
    if (job.size == 1 && written.writes() && std::ranges::any_of(job.accesses, wraps_onto_it)) {
      fail_task(job.name, job.describe(written) + " cannot be written while it is read through periodic()");
    }
    if (job.size < 2 || (!written.writes() && written.mode != access_mode::accumulate)) continue;
    for (std::size_t j = 0; j < declared; ++j) {
      const access& other = job.accesses[j];
      const bool sums = written.mode == access_mode::accumulate && other.mode == access_mode::accumulate;
      if (other.buffer == written.buffer && (!sums || i != j)) check_race(job, written, other);
    }
  }
}

inline void check_limits(const task& job, std::size_t devices) {
  const std::string count = std::to_string(devices);
  if (!job.limits.ratios.empty() && job.limits.ratios.size() != devices) {
    fail_task(job.name, std::to_string(job.limits.ratios.size()) + " ratios are pinned, but the executor has " + count +
                            " devices");
  }
  if (!job.limits.devices.empty() && std::ranges::max(job.limits.devices) >= devices) {
    fail_task(job.name, "only_on names device " + std::to_string(std::ranges::max(job.limits.devices)) +
                            ", but the executor has " + count + ", counted from 0");
  }
}

/// Settles the default mappers, and checks the first `declared` accesses, which are the user's.
inline void check_task(task& job, std::size_t declared) {
  for (access& through : job.accesses) {
    if (through.map.kind == mapping::rule::unstated) {
      through.map.kind = job.split ? mapping::rule::halo : mapping::rule::whole;
    }
    check_fit(job, through);
  }
  check_races(job, declared);
}

}  // namespace yoke::detail
