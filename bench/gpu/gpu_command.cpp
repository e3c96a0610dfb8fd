#include "gpu_command.hpp"

#include "measurements.hpp"
#include "output.hpp"

#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include <iostream>
#include <memory>

namespace yoke::bench {
namespace {

void print_as_table(const gpu_findings& found) {
  if (!found.rows.empty()) {
    table text({found.gpu, "yoke", "baseline", "unit", "ratio", "aim", "the baseline is"});
    for (const comparison& row : found.rows) {
      text.add_row({row.what, fixed(row.measured, 1), fixed(row.baseline, 1), row.unit,
                    fixed(row.measured / row.baseline, 3), row.aim, row.against});
    }
    std::cout << text;
  }
  if (!found.host_costs.empty()) {
    table text({found.gpu + ", us", "measured", "assumed", "ratio"});
    for (const host_cost& cost : found.host_costs) {
      text.add_row(
          {cost.what, fixed(cost.measured, 2), fixed(cost.assumed, 1), fixed(cost.measured / cost.assumed, 2)});
    }
    std::cout << text;
  }
  for (const std::string& reason : found.skipped) std::cout << "skipped: " << reason << '\n';
}

void print_as_json(const gpu_findings& found) {
  json rows = json::array();
  for (const comparison& row : found.rows) {
    rows.push_back({{"what", row.what},
                    {"unit", row.unit},
                    {"yoke", row.measured},
                    {"baseline", row.baseline},
                    {"against", row.against},
                    {"aim", row.aim}});
  }
  json costs = json::array();
  for (const host_cost& cost : found.host_costs)
    costs.push_back({{"what", cost.what}, {"unit", "us"}, {"measured", cost.measured}, {"assumed", cost.assumed}});
  print_json({{"gpu", found.gpu}, {"measurements", rows}, {"host_costs", costs}, {"skipped", found.skipped}});
}

}  // namespace

void add_gpu_command(CLI::App& app) {
  struct settings {
    gpu_trial trial;
    bool as_json = false;
  };
  const auto chosen = std::make_shared<settings>();
  CLI::App* const command = app.add_subcommand("gpu", "Compare with hand-written CUDA on one GPU");
  command->add_option("--gpu", chosen->trial.ordinal, "CUDA's number for the GPU")->capture_default_str();
  command->add_option("--only", chosen->trial.parts, "Measure these parts, with commas between them")
      ->delimiter(',')
      ->check(CLI::IsMember(gpu_parts));
  command->add_option("--mib", chosen->trial.array_mib, "The size of each array")
      ->check(CLI::Range(16, 4096))
      ->capture_default_str();
  command->add_option("--repetitions", chosen->trial.repetitions, "Each figure is the median of this many")
      ->check(CLI::Range(1, 1000))
      ->capture_default_str();
  command->add_flag("--json", chosen->as_json, "Print JSON");
  command->callback([chosen] {
    constexpr int skipped = 77;
    const gpu_findings found = measure_gpu(chosen->trial);
    (chosen->as_json ? print_as_json : print_as_table)(found);
    if (found.gpu.empty()) throw CLI::RuntimeError(skipped);
  });
}

}  // namespace yoke::bench
