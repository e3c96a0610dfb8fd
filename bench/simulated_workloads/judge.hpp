// Sets a program's times beside plain CUDA on the best GPU, and beside the best placement by hand.
#pragma once

#include <yoke/detail/schedule/graph_layout.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "program.hpp"

namespace workloads {

constexpr double kernel_start = 3e-6;

enum class calls : std::uint8_t { one_run, run_in_a_loop, run_until };

struct test_case {
  std::string name;
  yoke::simulated_host host;  ///< The best GPU comes first.
  builder build;
  std::size_t epochs = 1;
  calls how = calls::one_run;
  double gain = 0;  ///< The least speed over plain CUDA, once warm, where sharing is known to pay.
};

/// Of a cold run, and of the same again on the same simulator.
struct cold_and_warm {
  double cold = 0;
  double warm = 0;
};

/// One case on a new simulator.
class trial {
 public:
  program source;
  yoke::simulator host;

  trial(const test_case& of, const std::optional<by_hand>& hand) : source(hand), host(listed(of.host, hand)), of_(&of) {
    of.build(source);
    for (const auto& [name, seconds] : source.costs) host.cost(name, seconds);
  }

  /// Returns the time that the case's epochs take.
  double run() {
    std::size_t done = 0;
    const auto finished = [&] {
      if (!source.sums.empty()) (void)source.sums.back().get();
      if (source.between_epochs) source.between_epochs();
      return ++done == of_->epochs;
    };
    if (of_->how == calls::one_run) return host.run(source.graph, of_->epochs).seconds();
    if (of_->how == calls::run_until) return host.run_until(source.graph, finished).seconds();
    double seconds = host.run(source.graph).seconds();
    while (!finished()) seconds += host.run(source.graph).seconds();
    return seconds;
  }

  cold_and_warm run_twice() {
    const double cold = run();
    return {cold, run()};
  }

 private:
  /// Only the expert knows which GPU is best.
  static yoke::simulated_host listed(yoke::simulated_host machine, const std::optional<by_hand>& hand) {
    if (!hand) std::ranges::reverse(machine.gpus);
    return machine;
  }

  const test_case* of_;
};

/// Arithmetic alone: one stream, inputs uploaded first, and a wait in each epoch if the host looks at it.
/// Nothing when the program does not fit on that GPU.
inline std::optional<cold_and_warm> plain_cuda(const test_case& of, const program& p) {
  constexpr double round_trip = 17.5e-6;  // A call, the time until it starts, and the time until its end is known.
  const yoke::simulated_gpu& gpu = of.host.gpus.front();
  if (p.bytes > static_cast<double>(gpu.memory_bytes)) return std::nullopt;
  const double link = gpu.link_gb_s * 1e9;
  const double look = round_trip + (p.sums.empty() ? 0 : kernel_start);
  const double wait = of.how == calls::one_run ? 0 : look;
  const double epoch = p.fresh_bytes / link + p.kernel_seconds / gpu.speed + p.kernels * kernel_start + wait;
  const double warm = static_cast<double>(of.epochs) * epoch;
  return cold_and_warm{p.input_bytes / link + warm, warm};
}

inline std::vector<double> true_speeds(const yoke::simulated_host& host) {
  std::vector<double> speeds;
  speeds.reserve(host.gpus.size() + 1);
  for (const auto& gpu : host.gpus) speeds.push_back(gpu.speed);
  if (host.cpu_speed > 0) speeds.push_back(host.cpu_speed);
  return speeds;
}

/// Nothing when that placement gives a GPU a task that it has no room for.
inline std::optional<double> try_to_run(trial& placed) {
  try {
    return placed.run();
  } catch (const yoke::detail::no_device_error&) {
    return std::nullopt;
  }
}

/// In hindsight: the placement that ends both runs soonest, of those whose first is no slower than on the best GPU.
inline cold_and_warm best_by_hand(const test_case& of, const program& p) {
  using cost = std::pair<const std::string, double>;
  const auto [least, most] = std::ranges::minmax_element(p.costs, {}, &cost::second);
  const std::vector<double> all = true_speeds(of.host);
  std::vector<double> speeds(all.size());
  speeds[0] = all[0];
  const cold_and_warm alone = trial(of, by_hand{speeds}).run_twice();
  cold_and_warm best = alone;
  for (std::size_t added = 1; added < all.size(); ++added) {
    speeds[added] = all[added];
    for (const double threshold : {0.0, 2e-6, 1e-5, 4e-5}) {
      if (threshold > 0 && (threshold <= least->second || threshold > most->second)) continue;
      trial tried(of, by_hand{speeds, threshold});
      const std::optional<double> cold = try_to_run(tried);
      if (!cold || *cold > alone.cold) continue;
      const double warm = tried.run();
      if (*cold + warm < best.cold + best.warm) best = {*cold, warm};
    }
  }
  return best;
}

}  // namespace workloads
