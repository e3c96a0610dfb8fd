#include "train/train_command.hpp"

#include <yoke/detail/control/split.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <sstream>

#include "output.hpp"
#include "timing.hpp"
#include "train/trial.hpp"

namespace yoke::bench {
namespace {

using trials = std::vector<trial_result>;

double median_of(const trials& runs, double trial_result::* field) {
  std::vector<double> values;
  for (const trial_result& run : runs) values.push_back(run.*field);
  return median(values);
}

double seconds_to_target(const trials& runs) { return median_of(runs, &trial_result::seconds_to_target); }

double seconds_per_pass(const trials& runs) { return median_of(runs, &trial_result::seconds_per_pass); }

/// Null stands for a target that was not reached.
json figure(double value) { return std::isfinite(value) ? json(value) : json(); }
std::string cell(const json& value, int decimals) {
  return value.is_null() ? "-" : fixed(value.get<double>(), decimals);
}

json summary(const std::string& name, const training_setup& setup, const trials& runs) {
  json out{
      {"name", name}, {"base_batch", setup.batch}, {"learning_rate", setup.rate}, {"stragglers", setup.stragglers}};
  out["seconds_to_target"] = figure(seconds_to_target(runs));
  out["passes_to_target"] = figure(median_of(runs, &trial_result::passes_to_target));
  out["steps_to_target"] = figure(median_of(runs, &trial_result::steps_to_target));
  out["seconds_per_pass"] = seconds_per_pass(runs);
  const double kernel_seconds = median_of(runs, &trial_result::kernel_seconds_per_pass);
  out["kernel_cpu_seconds_per_pass"] = kernel_seconds;
  out["cores_in_kernel"] = kernel_seconds / seconds_per_pass(runs);
  if (!setup.parts.empty()) out["local_batches"] = setup.parts;
  out["last_batch"] = median_of(runs, &trial_result::batch);
  for (const trial_result& run : runs) {
    out["seeds"].push_back({{"seconds_to_target", figure(run.seconds_to_target)},
                            {"passes_to_target", figure(run.passes_to_target)},
                            {"seconds", run.seconds},
                            {"accuracy", run.accuracy}});
  }
  return out;
}

/// The even split at each batch and rate. A run that has outlasted the best median cannot improve on it, and is
/// stopped.
training_setup search_grid(const training_problem& problem, const train_options& options, json& grid) {
  training_setup best;
  double best_seconds = never;
  for (const std::size_t batch : options.batches) {
    for (const double rate : options.rates) {
      const training_setup setup{batch, rate};
      trials runs;
      for (std::size_t seed = 1, missed = 0; seed <= options.seeds && 2 * missed < options.seeds; ++seed) {
        // With an even number of seeds the median is a mean of two, of which one may be up to twice as long.
        runs.push_back(run_trial(problem, setup, seed, {true, (options.seeds % 2 == 0 ? 2 : 1) * best_seconds}));
        missed += runs.back().seconds_to_target == never ? 1 : 0;
      }
      grid.push_back(summary("even split", setup, runs));
      if (seconds_to_target(runs) >= best_seconds) continue;
      best = setup;
      best_seconds = seconds_to_target(runs);
    }
  }
  if (best_seconds == never) throw bad_input("the even split reaches --target nowhere in the grid; try more --passes");
  return best;
}

/// The set-ups take turns, so that drift in the machine's speed falls on all alike.
std::vector<trials> run_in_turns(const training_problem& problem, const std::vector<training_setup>& setups,
                                 std::size_t seeds, const trial_limit& limit) {
  std::vector<trials> results(setups.size());
  for (std::size_t seed = 1; seed <= seeds; ++seed) {
    for (std::size_t i = 0; i < setups.size(); ++i) results[i].push_back(run_trial(problem, setups[i], seed, limit));
  }
  return results;
}

/// The even set-up, with its batch divided in proportion to the weights.
training_setup split_by(const std::vector<double>& weights, training_setup setup) {
  for (const range part : detail::split_by_weight(setup.batch, 1, weights)) setup.parts.push_back(part.size());
  return setup;
}

/// What a user could do without yoke's regulators, in the order of baseline_names.
constexpr std::array baseline_names{"even split", "proportional split", "fastest device alone"};

std::vector<training_setup> baselines_for(const training_problem& problem, const training_setup& even) {
  const std::vector<double> speeds = speeds_alone(problem, even.batch);
  std::vector<double> fastest(speeds.size());
  fastest[static_cast<std::size_t>(std::ranges::max_element(speeds) - speeds.begin())] = 1;
  return {even, split_by(speeds, even), split_by(fastest, even)};
}

void measure(const training_problem& problem, const train_options& options, const training_setup& even, json& out) {
  std::vector<training_setup> setups = options.compare ? baselines_for(problem, even) : std::vector<training_setup>{};
  setups.push_back({even.batch, even.rate, true, true});
  const std::vector<trials> results = run_in_turns(problem, setups, options.seeds, {});
  const trials& adaptive = results.back();
  out["accuracy"] = median_of(adaptive, &trial_result::accuracy);
  out["controller_fraction"] = std::ranges::max(adaptive, {}, &trial_result::controller_fraction).controller_fraction;
  out["adaptive"] = summary("yoke", setups.back(), adaptive);
  if (!options.compare) return;
  for (std::size_t i = 0; i < baseline_names.size(); ++i) {
    json& row = out["baselines"].emplace_back(summary(baseline_names[i], setups[i], results[i]));
    row["accuracy"] = median_of(results[i], &trial_result::accuracy);
    row["speedup"] = figure(seconds_to_target(results[i]) / seconds_to_target(adaptive));
    row["speedup_per_pass"] = seconds_per_pass(results[i]) / seconds_per_pass(adaptive);
  }
  out["baseline"] = json(out["baselines"].front());
  out["speedup"] = json(out["baseline"]["speedup"]);
  out["baseline_accuracy"] = json(out["baseline"]["accuracy"]);
}

json ablate(const training_problem& problem, const train_options& options, const training_setup& even) {
  constexpr std::array names{"even split", "balancing alone", "batch scaling alone", "everything"};
  std::vector<training_setup> setups;
  for (const bool stragglers : {false, true}) {
    for (std::size_t parts = 0; parts < names.size(); ++parts)
      setups.push_back({even.batch, even.rate, parts % 2 == 1, parts >= 2, stragglers});
  }
  const std::vector<trials> results = run_in_turns(problem, setups, options.seeds, {.stop_at_target = true});
  json rows;
  for (std::size_t i = 0; i < setups.size(); ++i) {
    json& row = rows.emplace_back(summary(names[i % names.size()], setups[i], results[i]));
    row["speedup"] = figure(seconds_to_target(results[i - i % names.size()]) / seconds_to_target(results[i]));
  }
  return rows;
}

void print_rows(const std::string& title, const json& rows) {
  table text({title, "base batch", "rate", "last batch", "passes", "steps", "seconds", "seconds a pass", "kernel CPU",
              "cores"});
  for (const json& row : rows) {
    std::ostringstream rate;
    rate << row["learning_rate"].get<double>();
    text.add_row({row["name"].get<std::string>() + (row["stragglers"].get<bool>() ? ", stragglers" : ""),
                  cell(row["base_batch"], 0), rate.str(), cell(row["last_batch"], 0), cell(row["passes_to_target"], 1),
                  cell(row["steps_to_target"], 0), cell(row["seconds_to_target"], 2), cell(row["seconds_per_pass"], 3),
                  cell(row["kernel_cpu_seconds_per_pass"], 3), cell(row["cores_in_kernel"], 2)});
  }
  std::cout << '\n' << text;
}

void print_text(const json& out) {
  std::cout << "To a test accuracy of " << out["target"] << " on " << out["measured_on"].get<std::string>()
            << " devices: medians over seeds. A dash: not reached, or not as soon as an earlier row of the grid.\n";
  if (out.contains("grid")) print_rows("grid", out["grid"]);
  if (out.contains("ablation")) print_rows("ablation", out["ablation"]);
  if (!out.contains("adaptive")) return;
  const bool compared = out.contains("baseline");
  json rows = out.value("baselines", json::array());
  rows.push_back(out["adaptive"]);
  print_rows("result", rows);
  std::cout << "\naccuracy after " << out["passes"] << " passes: " << cell(out["accuracy"], 4)
            << (compared ? " (even split: " + cell(out["baseline_accuracy"], 4) + ")" : "")
            << "\ncontroller fraction: " << cell(out["controller_fraction"], 4) << '\n';
  for (const json& row : out.value("baselines", json::array())) {
    std::cout << "speedup: " << cell(row["speedup"], 2) << " to the target, and " << cell(row["speedup_per_pass"], 2)
              << " for each pass, over the " << row["name"].get<std::string>() << '\n';
  }
}

}  // namespace

void run_train(const train_options& options) {
  const machine devices(options.devices);
  if (devices.label().find("GPU") != std::string::npos)
    throw bad_input("--devices: train has a kernel only for cpu and emulated devices; the example has one for GPUs");
  const fashion::data_set data(options.folder.empty() ? fashion::usual_folder : options.folder);
  const training_problem problem{data, data.model(options.hidden), devices, options.passes, options.target};

  json out{{"measured_on", devices.label()},
           {"devices", options.devices},
           {"parameters", problem.model.size()},
           {"target", options.target},
           {"passes", options.passes}};
  json grid;
  const training_setup even =
      options.compare ? search_grid(problem, options, grid) : training_setup{options.batch, options.rate};
  if (options.compare || !options.ablation) measure(problem, options, even, out);
  if (options.compare) out["grid"] = grid;
  if (options.ablation) out["ablation"] = ablate(problem, options, even);
  options.json ? print_json(out) : print_text(out);
}

}  // namespace yoke::bench
