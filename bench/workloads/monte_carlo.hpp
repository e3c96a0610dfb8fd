#pragma once

#include <yoke/yoke.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "output.hpp"
#include "workloads/random.hpp"
#include "workloads/workload.hpp"

// Pi from random points in a square: one reduction, with no data at all. Every epoch draws new points.
namespace yoke::bench::monte_carlo {

struct tally {
  std::uint64_t samples = 0;
  std::uint64_t hits = 0;
};

YOKE_HD inline std::uint64_t hits_circle(std::uint64_t sample) {
  const std::uint64_t bits = random_bits(sample);
  const std::uint64_t x = bits >> 33U;
  const std::uint64_t y = bits & 0x7FFFFFFFU;
  return x * x + y * y < std::uint64_t{1} << 62U ? 1 : 0;
}

struct draw {
  YOKE_HD std::uint64_t operator()(std::size_t i, tally so_far) const { return hits_circle(so_far.samples + i); }
};

struct add_epoch {
  std::size_t samples;

  void operator()(std::uint64_t hits, view<tally> so_far) const {
    so_far[0].samples += samples;
    so_far[0].hits += hits;
  }
};

class job final : public workload {
 public:
  explicit job(const workload_input& input) : samples_(input.size) {}

  [[nodiscard]] std::string problem() const override { return std::to_string(samples_) + " samples an epoch"; }

  void add_tasks(graph& tasks) const override {
    const auto hits = tasks.reduce("draw", samples_, std::uint64_t{0}, std::plus<>{}, read(tally_), draw{});
    tasks.host_task("tally", read(hits), update(tally_), add_epoch{samples_});
  }

  void restart() const override { tally_.set({}); }

  [[nodiscard]] std::vector<double> result() const override { return {static_cast<double>(tally_.get().hits)}; }

  [[nodiscard]] std::vector<double> serial_result(std::size_t epochs) const override {
    std::uint64_t hits = 0;
    for (std::uint64_t sample = 0; sample < epochs * samples_; ++sample) hits += hits_circle(sample);
    return {static_cast<double>(hits)};
  }

  [[nodiscard]] std::string finding() const override {
    const tally all = tally_.get();
    return "pi is about " + fixed(4 * static_cast<double>(all.hits) / static_cast<double>(all.samples), 6);
  }

 private:
  std::size_t samples_;
  scalar<tally> tally_;
};

}  // namespace yoke::bench::monte_carlo
