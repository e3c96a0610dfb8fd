#include "simulate.hpp"

#include <yoke/detail/runtime/scenario_simulation.hpp>
#include <yoke/detail/util/printable.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "output.hpp"
#include "scenario_file.hpp"
#include "with_policy.hpp"

namespace yoke::bench {
namespace {

using detail::scenario;
using detail::scenario_simulation;

using controller_part = std::pair<std::string_view, bool policy_rules::*>;
constexpr std::array<controller_part, 6> parts{{{"stealing", &policy_rules::steal},
                                                {"retuning", &policy_rules::retune},
                                                {"detector", &policy_rules::detect_changes},
                                                {"pid", &policy_rules::trim_by_pid},
                                                {"cost-map", &policy_rules::map_costs},
                                                {"stream-tuning", &policy_rules::tune_streams}}};

/// Given no weights, the weighted baselines are told each device's true speed at the start.
policy_choice choose_policy(const std::string& text, const scenario& truth) {
  if (text != "static" && text != "guided") return parse_policy(text);
  policy_choice choice;
  choice.kind = text == "static" ? policy_choice::family::static_weighted : policy_choice::family::weighted_guided;
  for (const auto& device : truth.devices) choice.weights.push_back(device.speed.steps.front().speed);
  return choice;
}

detail::strategy choose_strategy(const simulate_options& options, const scenario& truth) {
  const std::size_t devices = truth.devices.size();
  detail::strategy chosen = with_policy(choose_policy(options.policy, truth), devices,
                                        [&](auto policy) { return detail::make_strategy(std::move(policy), devices); });
  for (const auto& [name, rule] : parts) {
    if (std::ranges::count(options.without, name) > 0) chosen.rules.*rule = false;
  }
  return chosen;
}

void run_traced(scenario_simulation& run, const simulate_options& options) {
  std::error_code ignored;
  if (std::filesystem::equivalent(options.trace, options.scenario, ignored))
    throw bad_input("--trace would overwrite the scenario, " + options.scenario);
  if (std::filesystem::is_regular_file(options.trace, ignored) &&
      !is_empty_or_opens_with(options.trace, detail::trace_writer::opening))
    throw bad_input(options.trace + ": it holds something other than a trace, so it is not replaced");
  std::ofstream out = open_for_writing(options.trace);
  detail::trace_writer trace(out);
  run.trace_to(trace);
  run.run();
  trace.finish();
  if (!out.flush()) throw bad_input(options.trace + ": cannot be written");
}

json to_json(const report& result) {
  json devices = json::array();
  for (const device_report& each : result.devices()) {
    devices.push_back({{"name", each.name},
                       {"share", each.share},
                       {"busy_ms", each.busy_seconds * 1e3},
                       {"items", each.items},
                       {"steals", each.steals},
                       {"streams", each.streams},
                       {"bytes_in", each.bytes_in},
                       {"bytes_out", each.bytes_out},
                       {"peak_memory_bytes", each.peak_memory_bytes}});
  }
  return devices;
}

/// Speeds 8, 4, 2 and 1 over and over, with resident data and epochs of 20 ms.
scenario dispatch_scenario(std::size_t devices, std::size_t epochs) {
  scenario truth{"dispatch", epochs, devices * 1'000'000, {}, {{"points", 64}, {"labels", 4}}, {}, 0};
  double total_speed = 0;
  for (std::size_t i = 0; i < devices; ++i) {
    const double speed = 8.0 / (1U << (i % 4));
    truth.devices.push_back({"gpu " + std::to_string(i), {{{0, speed}}}, {{std::size_t{16} << 30U, 12e9}}, 8e-6, 3e-6});
    total_speed += speed;
  }
  detail::scenario_task& task = truth.tasks.emplace_back();
  task.name = "assign";
  task.seconds_per_index = 20e-3 * total_speed / static_cast<double>(truth.size);
  task.reads = {0};
  task.writes = {1};
  return truth;
}

}  // namespace

std::vector<std::string> controller_parts() {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const auto& part : parts) names.emplace_back(part.first);
  return names;
}

void run_simulate(const simulate_options& options) {
  const scenario truth = read_scenario(options.scenario);
  scenario_simulation run(
      truth, choose_strategy(options, truth),
      {options.submit_us * 1e-6, options.completion_us * 1e-6, options.stretch, options.noise, options.seed});
  if (options.calls == "loop") run.calls = detail::way_of_calling::run_in_a_loop;
  if (options.calls == "until") run.calls = detail::way_of_calling::run_until;
  if (options.trace.empty()) {
    run.run();
  } else {
    run_traced(run, options);
  }
  const report result = run.explain();
  if (options.json) {
    print_json({{"label", "simulated"},
                {"scenario", truth.name},
                {"policy", options.policy},
                {"epochs", truth.epochs},
                {"time_ms", result.seconds() * 1e3},
                {"devices", to_json(result)}});
  } else {
    std::cout << detail::printable(truth.name) << ", simulated, policy " << options.policy << ": " << result;
  }
}

std::vector<double> simulate_epochs(const scenario& truth) {
  scenario_simulation run(truth, detail::make_strategy(policies::adaptive{}, truth.devices.size()));
  std::vector<double> seconds(truth.epochs);
  for (double& epoch : seconds) epoch = run.run_epoch();
  return seconds;
}

void run_dispatch(const dispatch_options& options) {
  table text({"simulated devices", "items an epoch", "CPU us an item", "CPU us an epoch", "% of the epoch"});
  json rows = json::array();
  for (std::size_t devices = 4; devices <= 64; devices *= 2) {
    std::vector<double> seconds;
    double items = 0;
    double simulated = 0;
    for (std::size_t i = 0; i < options.repetitions; ++i) {
      scenario_simulation run(dispatch_scenario(devices, options.epochs),
                              detail::make_strategy(policies::adaptive{}, devices));
      run.run();
      seconds.push_back(run.dispatch_seconds());
      simulated = run.seconds();
      items = 0;
      for (const device_report& each : run.totals().devices) items += static_cast<double>(each.items);
    }
    std::ranges::sort(seconds);
    const double median = seconds[seconds.size() / 2];
    const auto epochs = static_cast<double>(options.epochs);
    text.add_row({std::to_string(devices), fixed(items / epochs, 0), fixed(median / items * 1e6, 2),
                  fixed(median / epochs * 1e6, 0), fixed(median / simulated * 100, 2)});
    rows.push_back({{"devices", devices},
                    {"items_per_epoch", items / epochs},
                    {"us_per_item", median / items * 1e6},
                    {"fraction_of_epoch", median / simulated}});
  }
  if (options.json) {
    print_json({{"label", "CPU time, simulated devices"}, {"rows", rows}});
  } else {
    std::cout << text;
  }
}

}  // namespace yoke::bench
