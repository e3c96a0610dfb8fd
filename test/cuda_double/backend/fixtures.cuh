#pragma once

#include <yoke/cuda.hpp>

#include <cstddef>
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
