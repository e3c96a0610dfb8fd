#pragma once

#include <yoke/cuda.hpp>

#include <cstddef>
#include <span>
#include <string>

#include "conformance/bodies.hpp"
#include "conformance/chunk_bodies.hpp"
#include "conformance/platform.hpp"
#include "cuda_double/raw_cuda.hpp"

namespace cuda_double {

using conformance::add_index;
using conformance::device_list;
using conformance::error_from;
using conformance::stencil;
using conformance::word;
using conformance::words;

/// Adds i + 1 to element i at each epoch, so an element tells how many epochs have reached it.
struct counter {
  explicit counter(std::size_t n) : values(n) { graph.for_each("count", n, yoke::update(values), add_index{}); }

  [[nodiscard]] words expected(std::size_t epochs) const {
    return conformance::tabulate(values.rows(), [&](std::size_t i) { return epochs * (i + 1); });
  }

  yoke::buffer<word> values;
  yoke::graph graph;
};

/// The same task over any buffer.
inline yoke::graph counting_in(const yoke::buffer<word>& values) {
  yoke::graph graph;
  graph.for_each("count", values.rows(), yoke::update(values), add_index{});
  return graph;
}

/// The application's own memory on the current GPU, and the stream on which it uses that.
class gpu_words {
 public:
  explicit gpu_words(const words& values) : count_(values.size()), block_(count_ * sizeof(word)) { store(values); }

  [[nodiscard]] std::span<word> span() const { return {reinterpret_cast<word*>(block_.ints()), count_}; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  /// If it is on GPU 0.
  [[nodiscard]] yoke::buffer<word> borrowed(std::size_t columns = 1) const {
    return yoke::borrow_from_gpu(0, span(), columns);
  }

  void store(const words& values) const { copy(span().data(), values.data()); }

  [[nodiscard]] words values() const {
    words fetched(count_);
    copy(fetched.data(), span().data());
    return fetched;
  }

 private:
  void copy(word* to, const word* from) const {
    REQUIRE(cudaMemcpyAsync(to, from, count_ * sizeof(word), cudaMemcpyDefault, stream_) == cudaSuccess);
    REQUIRE(stream_.finish() == cudaSuccess);
  }

  std::size_t count_;
  raw_block block_;
  raw_stream stream_;
};

inline std::size_t bytes_over_links(const machine& host) {
  const statistics now = host.stats();
  return now.pinned_copy_bytes + now.pageable_copy_bytes + now.direct_peer_bytes;
}

/// The stand-in reports times that nothing really takes, which would mislead the parts that go by the clock.
inline const yoke::policies::adaptive by_timings_alone{{.steal = false, .trim_by_pid = false}};

inline std::string notes_of(const yoke::report& report) {
  std::string all;
  for (const std::string& note : report.notes()) all += note + '\n';
  return all;
}

inline std::size_t bytes_uploaded(const yoke::report& report) {
  std::size_t bytes = 0;
  for (const yoke::device_report& device : report.devices()) bytes += device.bytes_in;
  return bytes;
}

}  // namespace cuda_double
