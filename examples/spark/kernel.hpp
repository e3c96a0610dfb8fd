#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "arrow_points.hpp"
#include "kmeans.h"

// The work on one batch. This is the file to replace with a kernel of your own.
namespace spark_example {

inline constexpr const char* not_finite =
    "is at no finite distance from the centres; does it hold a NaN or an infinity?";

struct assign_point {
  YOKE_HD void operator()(std::size_t i, yoke::view<const float> points, yoke::view<const double> centres,
                          yoke::accumulator<double> sums, yoke::accumulator<std::int64_t> counts,
                          yoke::accumulator<double> inertia) const {
    std::size_t nearest = 0;
    double least = 0;
    for (std::size_t centre = 0; centre < centres.rows(); ++centre) {
      double distance = 0;
      for (std::size_t d = 0; d < points.columns(); ++d) {
        const double gap = points(i, d) - centres(centre, d);
        distance += gap * gap;
      }
      if (centre == 0 || distance < least) {
        nearest = centre;
        least = distance;
      }
    }
#ifndef __CUDA_ARCH__  // A GPU cannot throw. There it shows in the inertia.
    if (!std::isfinite(least)) throw bad_data("row " + std::to_string(i) + " " + not_finite);
#endif
    for (std::size_t d = 0; d < points.columns(); ++d) sums.add(nearest, d, points(i, d));
    counts.add(nearest, 1);
    inertia.add(0, least);
  }
};

inline void require_centres(const kmeans_pass& pass) {
  if (pass.clusters == 0 || pass.dimensions == 0) throw bad_data("there must be a centre, of at least one dimension");
  const std::span centres(pass.centres, pass.clusters * pass.dimensions);
  if (!std::ranges::all_of(centres, [](double value) { return std::isfinite(value); })) {
    throw bad_data("a centre holds a NaN or an infinity");
  }
}

/// Each batch has a graph of its own, so that Arrow's memory is borrowed and not copied. The executor knows the task
/// again by its name, and starts from the costs that it has learnt.
inline yoke::report add_points(yoke::executor& executor, std::span<const float> values, kmeans_pass& pass) {
  const auto points = yoke::borrow(values, pass.dimensions);
  const auto centres = yoke::borrow(std::span(pass.centres, pass.clusters * pass.dimensions), pass.dimensions);
  const yoke::buffer<double> sums(pass.clusters, pass.dimensions);
  const yoke::buffer<std::int64_t> counts(pass.clusters);
  const yoke::buffer<double> inertia(1);

  yoke::graph graph;
  graph.for_each("assign", points.rows(), yoke::read(points), yoke::read(centres, yoke::whole), yoke::accumulate(sums),
                 yoke::accumulate(counts), yoke::accumulate(inertia), assign_point{});
  yoke::report report = executor.run(graph);

  const auto new_sums = sums.read();
  const auto new_counts = counts.read();
  const double new_inertia = inertia.read()[0];
  if (!std::isfinite(new_inertia)) throw bad_data(std::string("a row ") + not_finite);
  for (std::size_t i = 0; i < new_sums.size(); ++i) pass.sums[i] += new_sums[i];
  for (std::size_t i = 0; i < new_counts.size(); ++i) pass.counts[i] += new_counts[i];
  pass.inertia += new_inertia;
  return report;
}

}  // namespace spark_example
