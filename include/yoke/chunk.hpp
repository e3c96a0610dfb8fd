#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/graph/task.hpp>

#include <cstddef>

namespace yoke {
namespace detail {

class chunk_base {
 public:
  explicit chunk_base(const launch& item) : indices_(item.indices), device_(item.device), lane_(item.lane) {}

  [[nodiscard]] YOKE_HD std::size_t begin() const { return indices_.begin; }
  [[nodiscard]] YOKE_HD std::size_t end() const { return indices_.end; }
  [[nodiscard]] YOKE_HD std::size_t size() const { return indices_.size(); }
  /// The position in the executor's list of devices.
  [[nodiscard]] YOKE_HD std::size_t device() const { return device_; }
  /// Chunks with equal device and lane never overlap in time, but for one that lends its lane while it waits for
  /// another run. On a GPU lanes have no bound: use them as keys.
  [[nodiscard]] YOKE_HD std::size_t lane() const { return lane_; }

 private:
  range indices_;
  std::size_t device_;
  std::size_t lane_;
};

}  // namespace detail

/// Some indices of a task, to compute on the calling thread.
class host_chunk : public detail::chunk_base {
 public:
  using chunk_base::chunk_base;
};

/// Some indices of a task, to compute on a GPU. The item ends when the work put on stream() does.
class cuda_chunk : public detail::chunk_base {
 public:
  explicit cuda_chunk(const detail::launch& item)
      : chunk_base(item), stream_(item.stream), ordinal_(item.ordinal), resources_(item.resources) {}

  /// A cudaStream_t.
  [[nodiscard]] CUstream_st* stream() const { return stream_; }
  /// The CUDA device, which is current.
  [[nodiscard]] int ordinal() const { return ordinal_; }

 private:
  friend class detail::cuda_lane;

  CUstream_st* stream_;
  int ordinal_;
  detail::cuda_lane* resources_;
};

/// Joins a body for host chunks and one for CUDA chunks, in either order.
template <class First, class Second>
struct kernels {
  First first;
  Second second;
};

template <class First, class Second>
kernels(First, Second) -> kernels<First, Second>;

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
