#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "conformance/random.hpp"
#include "fixtures.cuh"
#include "replay_policies.hpp"

// Partial sums that the GPUs merge, and drain, within a replay.
namespace cuda_double {

struct add_to_bin {
  std::size_t bins;
  YOKE_HD void operator()(std::size_t i, yoke::view<const word> values, yoke::accumulator<word> sums) const {
    sums.add(values[i] % bins, i + 1);
  }
};

struct mix_in_bin {
  std::size_t bins;
  YOKE_HD void operator()(std::size_t i, yoke::view<const word> sums, yoke::view<word> values) const {
    values[i] = 3 * values[i] + sums[7 * i % bins] + 1;
  }
};

/// Each epoch's sums feed the next one's values, so a partial sum that is counted twice shows for good.
struct histogram_loop {
  static constexpr std::size_t size = 96;

  histogram_loop(std::size_t bins, bool keeps_sums)
      : sums(bins),
        adding(keeps_sums
                   ? graph.for_each("add", size, yoke::read(values), yoke::accumulate_into(sums), add_to_bin{bins})
                   : graph.for_each("add", size, yoke::read(values), yoke::accumulate(sums), add_to_bin{bins})),
        expected_sums(bins),
        keeps_sums_(keeps_sums) {
    graph.for_each("mix", size, yoke::read(sums, yoke::whole), yoke::update(values), mix_in_bin{bins});
  }

  /// Brings the expected words on by that many epochs.
  void expect(std::size_t epochs) {
    const std::size_t bins = expected_sums.size();
    for (; epochs > 0; --epochs) {
      if (!keeps_sums_) std::ranges::fill(expected_sums, 0);
      for (std::size_t i = 0; i < size; ++i) expected_sums[expected_values[i] % bins] += i + 1;
      for (std::size_t i = 0; i < size; ++i)
        expected_values[i] = 3 * expected_values[i] + expected_sums[7 * i % bins] + 1;
    }
  }

  yoke::buffer<word> values{size};
  yoke::buffer<word> sums;
  yoke::graph graph;
  yoke::node adding;
  words expected_values = words(size);
  words expected_sums;

 private:
  bool keeps_sums_;
};

TEST_CASE("sums that GPUs merge stay right through new splits, writes by the host and other graphs") {
  std::size_t replayed = 0;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    conformance::random dice(seed);
    const machine host(
        {.gpus = {{}, {.speed = 2}, {}}, .seed = seed, .links = seed % 2 == 0 ? peer_link::none : peer_link::good});
    histogram_loop loop(seed % 3 == 0 ? 2100 : 13, seed % 4 < 2);
    const counter other(50);
    yoke::executor executor(yoke::cuda_devices(), replay_evenly{});
    for (std::size_t step = 0; step < 6; ++step) {
      const std::size_t epochs = dice.between(5, 9);
      replayed += executor.run(loop.graph, epochs).replayed_epochs();
      loop.expect(epochs);
      if (step % 3 == 0) executor.run(other.graph);
      if (step % 3 == 1) loop.adding.pin({dice.pick({0.0, 1.0}), dice.pick({0.0, 2.0}), 1.0});
      if (step % 3 == 2) loop.expected_values[3] = loop.values.write()[3] = seed + step;
    }
    CHECK_WORDS(loop.values.read(), loop.expected_values);
    CHECK_WORDS(loop.sums.read(), loop.expected_sums);
  }
  CHECK(replayed > 0);
}

TEST_CASE("on one GPU, the kernel that adds a few sums merges them too") {
  constexpr std::size_t epochs = 40;  // Enough for CUDA graphs.
  for (const std::size_t bins : {1U, 13U, 1025U, 4096U, 4097U}) {
    for (const bool keeps_sums : {false, true}) {
      CAPTURE(bins);
      const machine host;
      histogram_loop loop(bins, keeps_sums);
      loop.graph.for_each("third kernel", 1, yoke::update(yoke::buffer<word>(1)), add_index{});  // For a graph.
      yoke::executor executor(yoke::cuda_devices(), replay_evenly{});
      executor.run(loop.graph, 10);
      const std::size_t before = host.stats().gpus[0].kernels;
      REQUIRE(executor.run(loop.graph, epochs).replayed_epochs() == epochs);
      loop.expect(10 + epochs);
      CHECK_WORDS(loop.values.read(), loop.expected_values);
      CHECK_WORDS(loop.sums.read(), loop.expected_sums);
      CHECK(host.stats().gpus[0].kernels - before == epochs * (bins <= 4096 ? 3 : 4));
    }
  }
}

TEST_CASE("the zeros that a GPU's merge leaves are not saved when another graph runs") {
  const machine host({.gpus = {{}, {}}});
  const histogram_loop loop(100, false);
  const counter other(50);
  yoke::executor executor(yoke::cuda_devices(), replay_evenly{});
  REQUIRE(executor.run(loop.graph, 10).replayed_epochs() > 0);
  const std::size_t before = bytes_over_links(host);
  executor.run(other.graph);
  CHECK(bytes_over_links(host) == before);
}

}  // namespace cuda_double
