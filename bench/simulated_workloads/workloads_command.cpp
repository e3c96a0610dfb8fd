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
#include "random_cases.hpp"
#include "score.hpp"

namespace yoke::bench {
namespace {

using namespace workloads;

std::vector<test_case> chosen_cases(const workloads_options& options) {
  std::vector<test_case> cases = options.random == 0 ? fixed_cases() : std::vector<test_case>();
  for (std::size_t i = 0; i < options.random; ++i) cases.push_back(case_generator::draw(options.seed + i));
  std::erase_if(cases, [&](const test_case& each) { return each.name.find(options.only) == std::string::npos; });
  if (cases.empty()) throw bad_input("--only: no case has " + detail::in_quotes(options.only) + " in its name");
  return cases;
}

void require_possible(const test_case& of, const program& p, double seconds) {
  const std::vector<double> speeds = true_speeds(of.host);
  if (seconds < static_cast<double>(of.epochs) * p.kernel_seconds / std::reduce(speeds.begin(), speeds.end()))
    throw wrong_result(of.name + " ran faster than its kernels allow");
}

/// The yardsticks never have noise.
score measure(const test_case& of, const workloads_options& options) {
  trial own(of, std::nullopt);
  detail::add_timer_noise(own.host, options.noise, options.seed);
  score made{.own = own.run_twice(),
             .plain = plain_cuda(of, own.source),
             .hand = best_by_hand(of, own.source),
             .gain = of.gain};
  made.planning_seconds = detail::planning_seconds(own.host);
  require_possible(of, own.source, std::min(made.own.warm, made.hand.warm));
  return made;
}

json to_json(const std::optional<cold_and_warm>& speed, bool keeps_up) {
  return speed ? json{{"cold", speed->cold}, {"warm", speed->warm}, {"keeps_up", keeps_up}} : json();
}

json to_json(const test_case& of, const score& result) {
  return {{"name", of.name},
          {"cold_ms", result.own.cold * 1e3},
          {"warm_ms", result.own.warm * 1e3},
          {"over_plain", to_json(result.over_plain(), result.keeps_up_with_plain())},
          {"over_by_hand", to_json(result.over_hand(), result.keeps_up_with_hand())},
          {"planning_part", result.planning_part()}};
}

std::vector<std::string> to_row(const test_case& of, const score& result) {
  std::vector<std::string> row{of.name};
  const auto add = [&](cold_and_warm speed, bool keeps_up) {
    row.insert(row.end(), {fixed(speed.cold, 2), fixed(speed.warm, 2), keeps_up ? "" : "short"});
  };
  if (const std::optional<cold_and_warm> speed = result.over_plain()) {
    add(*speed, result.keeps_up_with_plain());
  } else {
    row.insert(row.end(), {"", "", "does not fit"});
  }
  add(result.over_hand(), result.keeps_up_with_hand());
  row.push_back(fixed(100 * result.planning_part(), 2));
  return row;
}

json summarise(const std::vector<score>& scores) {
  const auto count = [&](auto holds) { return std::ranges::count_if(scores, holds); };
  const auto median_of = [&](double (score::*measure)() const) {
    std::vector<double> values(scores.size());
    std::ranges::transform(scores, values.begin(), measure);
    std::ranges::sort(values);
    return values[values.size() / 2];
  };
  return {{"cases", scores.size()},
          {"keep_up_with_plain", count(&score::keeps_up_with_plain)},
          {"keep_up_with_hand", count(&score::keeps_up_with_hand)},
          {"keep_up_with_both",
           count([](const score& each) { return each.keeps_up_with_plain() && each.keeps_up_with_hand(); })},
          {"short_where_hand_is_too", count(&score::is_short_with_hand)},
          {"short_but_sooner_than_hand", count(&score::is_short_but_sooner)},
          {"under_four_fifths", count([](const score& each) { return each.least_speed() < 0.8; })},
          {"least_speed", std::ranges::min(scores, {}, &score::least_speed).least_speed()},
          {"median_planning_part", median_of(&score::planning_part)},
          {"most_planning_part", std::ranges::max(scores, {}, &score::planning_part).planning_part()}};
}

std::string to_text(const json& summary) {
  const auto count = [&](const char* key) { return summary[key].dump(); };
  const auto percent = [&](const char* key) { return fixed(100 * summary[key].get<double>(), 2) + "%"; };
  return count("keep_up_with_both") + " of " + count("cases") + " keep up with both: " + count("keep_up_with_plain") +
         " with plain CUDA on the best GPU, and " + count("keep_up_with_hand") + " with the best placement by hand.\n" +
         "Of the rest, " + count("short_where_hand_is_too") +
         " fall short only where placement by hand does too, and " + count("short_but_sooner_than_hand") +
         " more end both runs sooner than it.\nThe least speed is " + fixed(summary["least_speed"].get<double>(), 2) +
         ", and " + count("under_four_fifths") + " are under 0.8.\nPlanning takes " + percent("median_planning_part") +
         " of the runs' length in real time at the median, and " + percent("most_planning_part") + " at most.\n";
}

}  // namespace

void run_workloads(const workloads_options& options) {
  table text({"Simulated speed", "over plain, cold", "warm", "", "over by hand, cold", "warm", "", "planning %"});
  json cases = json::array();
  std::vector<score> scores;
  for (const test_case& each : chosen_cases(options)) {
    const score& result = scores.emplace_back(measure(each, options));
    cases.push_back(to_json(each, result));
    text.add_row(to_row(each, result));
  }
  if (options.json) {
    print_json({{"label", "simulated"}, {"cases", cases}, {"summary", summarise(scores)}});
  } else {
    std::cout << text << to_text(summarise(scores));
  }
}

}  // namespace yoke::bench
