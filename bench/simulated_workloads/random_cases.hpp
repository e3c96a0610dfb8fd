// Draws programs, machines and ways of calling, from a seed.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "judge.hpp"
#include "programs.hpp"
#include "workloads/random.hpp"

namespace workloads {

class case_generator {
 public:
  static test_case draw(std::uint64_t seed) { return case_generator(seed).draw_case(seed); }

 private:
  static constexpr double shortest_kernel = 5e-6;
  static constexpr double longest_kernel = 10e-3;
  static constexpr double shortest_run = 50e-3;
  static constexpr double longest_run = 1;
  static constexpr double most_streamed_bytes = 1e9;  // By one kernel. A longer one does more arithmetic instead.

  struct part {
    std::string name;
    builder build;
    double least_held = 0;  // The part of its bytes that every GPU needs room for, since each item reads them.
  };

  explicit case_generator(std::uint64_t seed) : counter_(yoke::bench::random_bits(seed)) {}

  double fraction() { return yoke::bench::random_fraction(counter_++); }
  bool chance(double of) { return fraction() < of; }
  /// Uniform in the logarithm.
  double between(double least, double most) { return least * std::pow(most / least, fraction()); }
  size_t count_between(double least, double most) { return static_cast<size_t>(between(least, most + 1)); }
  size_t below(size_t count) { return static_cast<size_t>(fraction() * static_cast<double>(count)); }

  /// Its longest kernel streams about that many bytes, or takes as long.
  part draw_kind(double bytes, bool may_read_host) {
    const auto per = [&](double bytes_each) { return std::max<size_t>(static_cast<size_t>(bytes / bytes_each), 16); };
    const auto side = [&](double bytes_each) { return static_cast<size_t>(std::sqrt(bytes / bytes_each)); };
    switch (below(may_read_host ? 10 : 9)) {
      case 0: return {"stencil", stencil(side(8), side(8), static_cast<int>(count_between(1, 10)))};
      case 1: return {"cg", conjugate_gradients(per(80), count_between(1, static_cast<double>(per(80))))};
      case 2: return {"multigrid", multigrid((size_t{1} << std::lround(std::log2(side(24)))) - 1)};
      case 3: return {"fft", fft(side(32)), 0.6};
      case 4: return {"matrix product", matrix_product(static_cast<size_t>(std::cbrt(bytes * 10))), 0.4};
      case 5: {
        const size_t degree = count_between(2, 128);
        return {"page rank", page_rank(per(32 * static_cast<double>(degree)), degree), 0.3};
      }
      case 6: return {"updates", updates(count_between(1, std::min(32.0, 4e9 / bytes)), per(28))};
      case 7: {
        const size_t dimensions = count_between(8, 128);
        const size_t clusters = count_between(8, 128);
        return {"k-means", k_means(per(static_cast<double>(dimensions * clusters) / 5), dimensions, clusters)};
      }
      case 8: {
        const size_t depth = count_between(2, 24);
        return {"layers", layers(depth, count_between(1, 8), bytes / bytes_per_second, side(4) / 2)};
      }
      default: {
        const auto width = static_cast<size_t>(std::cbrt(bytes * 5));
        return {"inference", inference(2 * width, width, count_between(2, 12))};
      }
    }
  }

  part draw_part(const std::string& prefix, bool may_read_host) {
    const double kernel_bytes = between(shortest_kernel, longest_kernel) * bytes_per_second;
    const double intensity = std::max(chance(0.5) ? 1 : between(1, 30), kernel_bytes / most_streamed_bytes);
    part drawn = draw_kind(kernel_bytes / intensity, may_read_host);
    drawn.build = [=, inner = std::move(drawn.build)](program& p) {
      p.prefix = prefix;
      p.intensity = intensity;
      inner(p);
    };
    return drawn;
  }

  /// One part, or two in the same graph.
  part draw_program(calls how) {
    part first = draw_part("a ", how != calls::one_run);
    if (!chance(0.2)) return first;
    const part second = draw_part("b ", false);
    return {first.name + " and " + second.name,
            [=](program& p) {
              first.build(p);
              second.build(p);
            },
            std::max(first.least_held, second.least_held)};
  }

  yoke::simulated_host draw_machine(double program_bytes, double least_held) {
    constexpr double mebibyte = 1 << 20;
    yoke::simulated_host host;
    host.gpus.resize(1 + below(8));
    const bool is_tight = host.gpus.size() > 1 && program_bytes > 64 * mebibyte && chance(0.2);
    for (yoke::simulated_gpu& gpu : host.gpus) {
      gpu.speed = between(0.25, 2);
      gpu.rated_speed = gpu.speed * between(0.4, 2.5);
      gpu.link_gb_s = between(0.4, 50);
      const double part_held = between(1.2 / static_cast<double>(host.gpus.size()), 1.2);
      if (is_tight) gpu.memory_bytes = static_cast<size_t>(std::max(part_held, least_held) * program_bytes);
    }
    if (chance(0.3)) host.peer_gb_s = between(5, 50);
    if (chance(0.2)) host.cpu_speed = between(0.02, 0.1);
    std::ranges::sort(host.gpus, std::greater{}, &yoke::simulated_gpu::speed);
    return host;
  }

  /// The best GPU is the one on which plain CUDA ends both runs soonest. If the program fits on none, the fastest.
  static void list_best_first(test_case& drawn, const program& p) {
    test_case alone = drawn;
    const auto both_runs = [&](const yoke::simulated_gpu& gpu) {
      alone.host.gpus = {gpu};
      const std::optional<cold_and_warm> plain = plain_cuda(alone, p);
      return plain ? plain->cold + plain->warm : HUGE_VAL;
    };
    const auto best = std::ranges::min_element(drawn.host.gpus, {}, both_runs);
    std::rotate(drawn.host.gpus.begin(), best, best + 1);
  }

  test_case draw_case(std::uint64_t seed) {
    constexpr std::array ways{"one run", "run in a loop", "run_until"};
    const size_t way = below(ways.size());
    const part drawn = draw_program(static_cast<calls>(way));
    program p(std::nullopt);
    drawn.build(p);
    test_case made{
        .host = draw_machine(p.bytes, drawn.least_held), .build = drawn.build, .how = static_cast<calls>(way)};
    const double epoch = p.kernel_seconds / made.host.gpus.front().speed + p.kernels * kernel_start;
    made.epochs = static_cast<size_t>(std::ceil(between(shortest_run, longest_run) / epoch));
    made.name =
        std::to_string(seed) + ": " + drawn.name + ", " + std::to_string(made.host.gpus.size()) + " GPUs, " + ways[way];
    list_best_first(made, p);
    // Every placement by hand uses that one.
    made.host.gpus.front().memory_bytes = std::max(made.host.gpus.front().memory_bytes, p.stage_bytes);
    return made;
  }

  std::uint64_t counter_;
};

}  // namespace workloads
