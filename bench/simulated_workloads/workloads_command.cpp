#include "workloads_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "judge.hpp"
#include "output.hpp"
#include "programs.hpp"

namespace yoke::bench {
namespace {

using namespace workloads;

std::vector<test_case> all_cases() {
  constexpr size_t mebi = 1U << 20U;
  const simulated_host one{.gpus = {{}}};
  const simulated_host trio{.gpus = {{},
                                     {.speed = 0.5, .rated_speed = 0.4, .link_gb_s = 12},
                                     {.speed = 0.25, .rated_speed = 0.3, .link_gb_s = 12}}};
  const simulated_host desk{.gpus = {{}, {.speed = 0.36, .rated_speed = 0.16, .link_gb_s = 6.3}}, .cpu_speed = 0.06};
  const simulated_host riser{.gpus = {{}, {.link_gb_s = 0.8}}};
  const simulated_host quad{.gpus = std::vector<simulated_gpu>(4, {.speed = 2, .rated_speed = 2}), .peer_gb_s = 72};
  simulated_host linked = trio;
  simulated_host cramped = trio;
  linked.peer_gb_s = 12;
  for (auto& gpu : cramped.gpus) gpu.memory_bytes = 1100 * mebi;

  return {
      {"stencil 2048^2, one", one, stencil(2048, 2048, 5), 300, calls::run_until},
      {"stencil 2048^2, desk", desk, stencil(2048, 2048, 10), 200},
      {"stencil 8192^2, trio", trio, stencil(8192, 8192, 1), 300, calls::run_in_a_loop, 1.55},
      {"stencil 8192^2, quad", quad, stencil(8192, 8192, 5), 200, calls::run_until, 3.0},
      {"stencil 512^3, trio", trio, stencil(512, 512 * 512, 1), 200, calls::one_run, 1.5},
      {"cg 1M, one", one, conjugate_gradients(mebi, 1024), 500},
      {"cg 1M, trio", trio, conjugate_gradients(mebi, 1024), 500, calls::one_run, 1.1},
      {"cg 4M, trio", trio, conjugate_gradients(4 * mebi, 2048), 500, calls::run_until, 1.45},
      {"cg 16M, desk", desk, conjugate_gradients(16 * mebi, 4096), 300, calls::run_in_a_loop, 1.25},
      {"cg 4M, quad", quad, conjugate_gradients(4 * mebi, 2048), 1000, calls::one_run, 2.0},
      {"cg 4M dense band, trio", trio, conjugate_gradients(4 * mebi, 4 * mebi), 300},
      {"multigrid 4095, linked", linked, multigrid(4095), 100, calls::one_run, 1.27},
      {"multigrid 8191, trio", trio, multigrid(8191), 60, calls::one_run, 1.3},
      {"fft 4096, trio", trio, fft(4096), 30},
      {"matrix product 8192, trio", trio, matrix_product(8192), 5, calls::one_run, 1.68},
      {"page rank degree 4, trio", trio, page_rank(4 * mebi, 4), 100},
      {"page rank degree 64, linked", linked, page_rank(4 * mebi, 64), 100, calls::one_run, 1.25},
      {"update 2 GiB, riser", riser, updates(1, 128 * mebi), 10},
      {"64 updates, desk", desk, updates(64, 2 * mebi), 200, calls::one_run, 1.26},
      {"k-means, trio", trio, k_means(mebi, 128, 64), 200, calls::run_until, 1.52},
      {"inference, desk", desk, inference(2048, 1024, 12), 200, calls::run_in_a_loop, 1.3},
      {"layers, cramped", cramped, layers(28, 8, 1e-4), 40},
  };
}

/// yoke's speed over a yardstick's, in each case that has one.
class yardstick {
 public:
  yardstick(const char* name, cold_and_warm least) : name_(name), least_(least) {}

  /// Adds its cells to the row, and returns its part of the JSON.
  json compare(const std::optional<cold_and_warm>& theirs, cold_and_warm own, double least_gain,
               std::vector<std::string>& row) {
    if (!theirs) {
      row.insert(row.end(), {"", "", "does not fit"});
      return nullptr;
    }
    const cold_and_warm speed{theirs->cold / own.cold, theirs->warm / own.warm};
    const bool keeps_up = speed.cold >= least_.cold && speed.warm >= std::max(least_.warm, least_gain);
    cold_speeds_.push_back(speed.cold);
    kept_up_ += keeps_up ? 1 : 0;
    row.insert(row.end(), {fixed(speed.cold, 2), fixed(speed.warm, 2), keeps_up ? "" : "short"});
    return {{"cold", speed.cold}, {"warm", speed.warm}, {"keeps_up", keeps_up}};
  }

  [[nodiscard]] std::string summary() const {
    if (cold_speeds_.empty()) return {};
    return std::to_string(kept_up_) + " of " + std::to_string(cold_speeds_.size()) + " keep up with " + name_ +
           "; cold, the worst is " + fixed(std::ranges::min(cold_speeds_), 2) + "\n";
  }

 private:
  std::string name_;
  cold_and_warm least_;
  std::vector<double> cold_speeds_;
  std::size_t kept_up_ = 0;
};

void require_possible(const test_case& of, const program& p, double seconds) {
  const std::vector<double> speeds = true_speeds(of.host);
  if (seconds < static_cast<double>(of.epochs) * p.kernel_seconds / std::reduce(speeds.begin(), speeds.end()))
    throw wrong_result(of.name + " ran faster than its kernels allow");
}

}  // namespace

void run_workloads(const workloads_options& options) {
  yardstick plain("plain CUDA on the best GPU", {0.93, 0.98});
  yardstick hand("the best placement by hand", {0.90, 0.97});
  table text({"Simulated speed", "over plain, cold", "warm", "", "over by hand, cold", "warm", ""});
  json cases = json::array();
  for (const test_case& each : all_cases()) {
    if (each.name.find(options.only) == std::string::npos) continue;
    program p(std::nullopt);
    each.build(p);
    const cold_and_warm own = simulate(each, std::nullopt);
    const cold_and_warm by_expert = best_by_hand(each, p);
    require_possible(each, p, std::min(own.warm, by_expert.warm));
    std::vector<std::string> row{each.name};
    json& entry =
        cases.emplace_back(json{{"name", each.name}, {"cold_ms", own.cold * 1e3}, {"warm_ms", own.warm * 1e3}});
    entry["over_plain"] = plain.compare(plain_cuda(each, p), own, each.gain, row);
    entry["over_by_hand"] = hand.compare(by_expert, own, 0, row);
    text.add_row(std::move(row));
  }
  if (cases.empty()) throw bad_input("--only: no case has " + detail::in_quotes(options.only) + " in its name");
  if (options.json) {
    print_json({{"label", "simulated"}, {"cases", cases}});
  } else {
    std::cout << text << plain.summary() << hand.summary();
  }
}

}  // namespace yoke::bench
