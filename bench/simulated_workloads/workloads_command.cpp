#include "workloads_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "fixed_cases.hpp"
#include "judge.hpp"
#include "output.hpp"

namespace yoke::bench {
namespace {

using namespace workloads;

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
  for (const test_case& each : fixed_cases()) {
    if (each.name.find(options.only) == std::string::npos) continue;
    program p(std::nullopt);
    each.build(p);
    const cold_and_warm own = trial(each, std::nullopt).run_twice();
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
