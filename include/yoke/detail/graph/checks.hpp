#pragma once

#include <yoke/detail/graph/structure.hpp>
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

/// Of the buffers that a mapper reads.
inline void check_structure_fit(const task& job, const access& through) {
  const auto require = [&](const storage& source, std::size_t rows, const char* what) {
    if (source.rows() >= rows) return;
    fail_task(job.name, std::string("it needs ") + std::to_string(rows) + " rows of " + what + " for " +
                            job.describe(through) + ", and there are " + std::to_string(source.rows()));
  };
  if (const segment_table* table = segments_behind(through.map))
    require(*table->source(), table->offsets_for(job.size), "offsets");
  if (!through.map.names) return;
  const storage& indices = *through.map.names->source();
  const mapping& entries = through.map.names->entry_map();
  const bool is_by_row = entries.kind == mapping::rule::halo || (entries.kind == mapping::rule::unstated && job.split);
  require(indices, is_by_row ? job.size - std::min(job.size, entries.reach) : 0, "indices");
  if (entries.kind == mapping::rule::custom || entries.kind == mapping::rule::fixed)
    require(indices, entries(job.indices(), indices.rows()).end, "indices");
}

inline void check_fit(const task& job, const access& through) {
  if (job.size == 0) return;
  check_structure_fit(job, through);
  if (through.map.is_transposed() && job.size > through.buffer->columns()) {
    fail_task(job.name, "its size, " + std::to_string(job.size) + ", exceeds the " +
                            std::to_string(through.buffer->columns()) + " columns of " + job.describe(through));
  }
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
  if (through.writes() && wraps(job.declared_window(through, job.indices()), buffer.rows())) {
    fail_task(job.name, job.describe(through) + " cannot be written through periodic()");
  }
  static_cast<void>(job.declared_window(through, job.indices()));  // Throws when a mapper leaves the buffer.
}

/// Whether two accesses to one buffer keep indices apart in a way that their declared rows do not show.
inline bool are_apart(const access& written, const access& other) {
  const mapping& own = written.map;
  if (own.segments && other.map.segments) return own.segments->source() == other.map.segments->source();
  if (own.is_transposed()) return &written == &other;
  return other.map.is_interleaved && written.writes() && own.kind == mapping::rule::halo && own.reach == 0;
}

/// A mapper maps a sub-range inside its parent's result, so two indices conflict only if the two sides of some cut do.
inline void check_race(const task& job, const access& written, const access& other) {
  const std::size_t rows = written.buffer->rows();
  const auto check_cut = [&](std::size_t cut) {
    const range low{0, cut};
    const range high{cut, job.size};
    if (windows_overlap(job.declared_window(written, low), job.declared_window(other, high), rows) ||
        (&written != &other &&
         windows_overlap(job.declared_window(written, high), job.declared_window(other, low), rows))) {
      fail_task(job.name, "a race on " + job.describe(written) + ": indices on both sides of " + std::to_string(cut) +
                              " touch a row that one of them writes; write to another buffer, or use accumulate");
    }
  };
  if (!windows_overlap(job.declared_window(written, job.indices()), job.declared_window(other, job.indices()), rows))
    return;
  const bool custom = written.map.kind == mapping::rule::custom || other.map.kind == mapping::rule::custom;
  const std::size_t last_cut = custom ? job.size - 1 : 1;         // The stock mappers look the same at every cut.
  const std::size_t step = custom && job.chunked ? job.leaf : 1;  // An algorithm's chunks are whole blocks.
  for (std::size_t cut = step; cut <= last_cut; cut += step) check_cut(cut);
}

inline void check_races(const task& job, std::size_t declared) {
  for (std::size_t i = 0; i < declared; ++i) {
    const access& written = job.accesses[i];
    if (job.columns > 1 && job.size == 1 && written.writes() && written.map.same_for_all() &&
        !written.map.is_transposed()) {
      fail_task(job.name, "a race on " + job.describe(written) + ": every index writes all of it");
    }
    const auto wraps_onto_it = [&](const access& other) {
      return other.buffer == written.buffer && wraps(job.declared_window(other, job.indices()), other.buffer->rows());
    };
    if (job.size == 1 && written.writes() && std::ranges::any_of(job.accesses, wraps_onto_it)) {
      fail_task(job.name, job.describe(written) + " cannot be written while it is read through periodic()");
    }
    if (job.size < 2 || (!written.writes() && written.mode != access_mode::accumulate)) continue;
    for (std::size_t j = 0; j < declared; ++j) {
      const access& other = job.accesses[j];
      const bool sums = written.mode == access_mode::accumulate && other.mode == access_mode::accumulate;
      if (other.buffer == written.buffer && (!sums || i != j) && !are_apart(written, other))
        check_race(job, written, other);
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
    job.is_interleaved = job.is_interleaved || through.map.is_interleaved;
  }
  check_races(job, declared);
}

}  // namespace yoke::detail
