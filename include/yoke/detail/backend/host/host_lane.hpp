#pragma once

#include <yoke/detail/graph/host_call.hpp>
#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/detail/memory/instruction.hpp>

#include <cstddef>
#include <cstring>
#include <utility>
#include <vector>

namespace yoke::detail {

/// One thread's part in a host item: the bindings that its bodies get, and its private sums.
class alignas(64) host_lane {
 public:
  /// Runs some of the item's indices. One thread adds straight to the device's sums, and any others to their own.
  void run(const instruction& item, range indices, std::size_t lane, bool sums_apart, stop_poll* poll = nullptr) {
    const task& job = *item.job;
    bindings_ = item.bindings;
    if (scratch_.size() < job.accesses.size()) scratch_.resize(job.accesses.size());
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      if (sums_apart && job.accesses[i].mode == access_mode::accumulate) use_own_sums(job, i, indices);
    }
    const launch part{.indices = indices, .bindings = bindings_, .device = item.device, .lane = lane, .poll = poll};
    if (job.chunked) {
      run_chunk(job, part);
    } else {
      job.on_host(job, part);
    }
  }

  /// Adds its sums to the device's. No other part of the item is running.
  void hand_in_sums(const instruction& item) {
    for (std::size_t i = 0; i < scratch_.size(); ++i) {
      const range rows = std::exchange(scratch_[i].touched, {});
      if (rows.empty()) continue;
      const access& sums = item.job->accesses[i];
      const std::size_t offset = sums.buffer->bytes_of({item.bindings[i].window.begin, rows.begin});
      sums.drain(item.bindings[i].data + offset, scratch_[i].zeros.data + offset, sums.buffer->bytes_of(rows));
    }
  }

  /// After a failure the sums are neither wanted nor zero.
  void discard_sums() { scratch_.clear(); }

 private:
  struct own_sums {
    host_block zeros;
    clear_function clear = nullptr;  // What has made them the identity, if that is not zero.
    range touched;
  };

  /// A wrapped window, laid out in one piece.
  struct unwrapped {
    std::size_t position = 0;
    binding source;
    host_block rows;
  };

  void use_own_sums(const task& job, std::size_t position, range indices) {
    const access& sums = job.accesses[position];
    binding& bound = bindings_[position];
    own_sums& own = scratch_[position];
    const std::size_t bytes = sums.buffer->bytes_of(bound.window);
    if (own.zeros.bytes < bytes || own.clear != sums.clear)
      own = {sums.blank_rows(bound.window), sums.clear, own.touched};
    bound.data = own.zeros.data;
    const range window = job.window(sums, indices);
    own.touched = hull(own.touched, contains(bound.window, window) ? window : bound.window);
  }

  /// A chunk's views cover exactly its own rows, in one piece.
  void run_chunk(const task& job, const launch& part) {
    std::vector<unwrapped> copies;
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      binding& bound = bindings_[i];
      const range window = job.window(through, part.indices);
      if (wraps(window, bound.rows)) {
        bound.data = copies.emplace_back(unwrap_rows(through, i, window)).rows.data;
        bound.window = window;
      } else {
        bound = narrowed(bound, job, through, part.indices, window);
      }
    }
    call_on_host(job, part);
    for (const unwrapped& copy : copies) {
      const access& through = job.accesses[copy.position];
      if (through.mode == access_mode::accumulate)
        for_each_part(through, copy, bindings_[copy.position].window, through.drain);
    }
  }

  [[nodiscard]] unwrapped unwrap_rows(const access& through, std::size_t position, range window) const {
    unwrapped copy{position, bindings_[position], through.blank_rows(window)};
    if (through.reads()) {
      for_each_part(through, copy, window, [](std::byte* home, std::byte* laid_out, std::size_t bytes) {
        std::memcpy(laid_out, home, bytes);
      });
    }
    return copy;
  }

  /// The source of a wrapped window is bound to the whole buffer.
  static void for_each_part(const access& through, const unwrapped& copy, range window, drain_function visit) {
    std::byte* laid_out = copy.rows.data;
    for (const range rows : unwrap(window, copy.source.rows)) {
      const std::size_t bytes = through.buffer->bytes_of(rows);
      visit(copy.source.data + rows.begin * through.buffer->row_bytes(), laid_out, bytes);
      laid_out += bytes;
    }
  }

  std::vector<binding> bindings_;
  std::vector<own_sums> scratch_;
};

}  // namespace yoke::detail
