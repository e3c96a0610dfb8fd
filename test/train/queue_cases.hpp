// The queue of batches that a prefetching loader draws from, on devices that exist only as numbers.
#pragma once

#include <yoke/detail/train/batch_queue.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <vector>

#include "train/support.hpp"

namespace training::queue {

using yoke::detail::batch_measurement;
using yoke::detail::batch_queue;
using yoke::detail::local_batches;
using yoke::detail::planned_batch;
using yoke::detail::total_of;
using yoke::train::rate_scaling;

struct loader {
  batch_queue batches;
  std::vector<double> rates;  ///< Seconds for a sample.
  std::size_t prefetch = 0;
  double fixed_seconds = 0;
  double noise_scale = 0;
  std::vector<double> capacities;  ///< A sample takes one byte, and the model 100.
  std::size_t done = 0;

  planned_batch step() {
    batches.at(done + prefetch);
    planned_batch batch = batches.at(done++);
    std::vector<batch_measurement> seen;
    for (std::size_t device = 0; device < rates.size(); ++device) {
      const auto samples = static_cast<double>(batch.parts[device]);
      seen.push_back({.own_seconds = fixed_seconds + rates[device] * samples,
                      .own_squared_norm = 1 + noise_scale / samples,
                      .whole_squared_norm = 1 + noise_scale / static_cast<double>(total_of(batch.parts)),
                      .resting_bytes = 100,
                      .peak_bytes = 100 + samples,
                      .capacity_bytes = capacities.empty() ? 0 : capacities[device]});
    }
    batches.observe(seen);
    return batch;
  }

  local_batches parts_after(std::size_t steps) {
    while (--steps > 0) step();
    return step().parts;
  }
};

inline batch_queue fixed_queue(std::size_t devices, std::size_t samples, std::size_t batch,
                               yoke::train::batch_shapes shapes = {}, bool drops_last = false) {
  return {devices, samples, drops_last, {.base = batch, .most = batch}, rate_scaling::none, shapes};
}

TEST_SUITE_BEGIN("controller");

TEST_CASE("a queue's passes cover the samples in the promised number of batches, with a part for every device") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    conformance::random dice(seed);
    const std::size_t devices = dice.between(1, 4);
    const std::size_t multiple = dice.pick({1, 4});
    const std::size_t least = multiple * dice.between(1, 2);
    const std::size_t batch = devices * least + multiple * dice.pick({0, 1, 12});
    const bool drops_last = dice.one_in(4);
    const std::size_t samples = dice.between(drops_last ? batch : devices * least, 5 * batch);
    loader run{fixed_queue(devices, samples, batch, {multiple, least}, drops_last), {}, dice.below(9)};
    while (run.rates.size() < devices) run.rates.push_back(dice.pick({1e-3, 1e-1}));
    bool sound = true;
    for (std::size_t pass = 0; pass < 3; ++pass) {
      std::size_t used = 0;
      for (std::size_t left = run.batches.batches_in_a_pass(); left > 0; --left) {
        const planned_batch next = run.step();
        sound = sound && next.start.passes == pass && next.start.samples == used &&
                std::ranges::min(next.parts) >= least && (left <= 2 || total_of(next.parts) == batch);
        used += total_of(next.parts);
      }
      sound = sound && used == (drops_last ? samples / batch * batch : samples);
    }
    CHECK(sound);
  }
}

TEST_CASE("shares follow a slowdown however far ahead the batches are drawn") {
  for (const std::size_t prefetch : {0, 2, 16}) {
    CAPTURE(prefetch);
    loader run{fixed_queue(3, 1'000'000, 700), {1e-4, 2e-4, 4e-4}, prefetch};
    CHECK(run.parts_after(prefetch + 4) == local_batches{400, 200, 100});
    run.parts_after(30);
    run.rates[0] = 4e-4;
    run.parts_after(prefetch + 8);
    for (int step = 0; step < 40; ++step) REQUIRE(run.step().parts[0] == within(0.05, 175));
  }
}

TEST_CASE("a survey finds the fixed costs through a deep prefetch, with no more probes than without") {
  loader run{{2, 1'000'000, false, {.base = 128, .most = 256}, rate_scaling::linear, {}}, {1e-5, 1e-5}, 8, 1e-2, 1e5};
  std::size_t probes = 0;
  for (int step = 0; step < 100; ++step) probes += std::ranges::min(run.step().parts) < 32 ? 1 : 0;
  CHECK(probes == 4);
  const planned_batch last = run.step();
  CHECK(total_of(last.parts) > 200);
  CHECK(last.rate_factor == within(0.01, static_cast<double>(total_of(last.parts)) / 128));
}

TEST_CASE("a fast device gets no more than its memory was measured to hold") {
  loader run{fixed_queue(2, 1'000'000, 400), {1e-5, 1e-3}, 3};
  run.capacities = {400, 4000};
  for (int step = 0; step < 20; ++step) REQUIRE(run.step().parts[0] <= 240);
  CHECK(run.step().parts == local_batches{240, 160});
}

TEST_CASE("gradients that overflow leave the noise scale alone") {
  loader run{{2, 1'000'000, false, {.base = 128}, rate_scaling::linear, {}}, {1e-5, 1e-5}, 0, 0, 500};
  run.parts_after(20);
  run.noise_scale = std::numeric_limits<double>::infinity();
  run.parts_after(5);
  CHECK(run.batches.controller().noise_scale() == within(1e-6, 500));
}

TEST_CASE("a queue resumes on more devices, and loses no sample") {
  const std::string saved = fixed_queue(2, 100, 10).controller().save();
  batch_queue more = fixed_queue(4, 100, 10);
  more.resume({3, 50}, saved);
  CHECK(more.at(0).start.samples == 50);
  more.resume({3, 98}, saved);
  CHECK(more.at(0).parts == local_batches(4, 1));
  CHECK(more.at(1).start.passes == 4);
  check_refusal("past the end", [&] { more.resume({0, 100}, saved); });
  check_refusal("damaged", [&] { more.resume({0, 0}, saved.substr(0, 20)); });
  CHECK(more.at(0).start.samples == 96);
}

TEST_CASE("a queue refuses what it could not divide") {
  check_refusal("2 samples are too few for a batch of 3", [] { fixed_queue(3, 2, 9); });
  check_refusal("8 samples are too few for a batch of 9", [] { fixed_queue(3, 8, 9, {}, true); });
  check_refusal("twice their least sizes",
                [] { batch_queue(2, 9, false, {.base = 2, .most_local = {1, 1}}, rate_scaling::none, {}); });
}

TEST_SUITE_END();

}  // namespace training::queue
