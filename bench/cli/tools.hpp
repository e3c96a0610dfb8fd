#pragma once

#include <CLI/CLI.hpp>

#include <memory>
#include <string>

#include "cli/option_kinds.hpp"
#include "devices/devices_command.hpp"
#include "report/report_command.hpp"
#include "simulate/simulate.hpp"
#include "simulated_workloads/workloads_command.hpp"

// The options of the commands that explain a user's own machine or run.
namespace yoke::bench {

inline void add_simulate_command(CLI::App& app) {
  const auto options = std::make_shared<simulate_options>();
  CLI::App& command =
      add_command(app, "simulate", "Run a described machine and workload in virtual time", options->json);
  command.add_option("scenario", options->scenario, "A JSON file; see docs/simulator.md")->required();
  command
      .add_option("--policy", options->policy,
                  std::string(policy_forms) + "\n(static and guided without weights get the true speeds)")
      ->capture_default_str();
  command.add_option("--trace", options->trace, "Write a Chrome trace to this file");
  command.add_option("--without", options->without, "Parts of the controller to switch off")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(controller_parts()));
  command
      .add_option("--calls", options->calls,
                  "What the scheduler is told of the epochs: as by run(g, n), run(g) in a loop, or run_until")
      ->check(CLI::IsMember({"one-run", "loop", "until"}))
      ->capture_default_str();
  command.add_option("--submit-us", options->submit_us, "Host time for each command, one at a time")
      ->check(between(0.0, 1e6));
  command.add_option("--completion-us", options->completion_us, "Added delay before a completion is known")
      ->check(between(0.0, 1e6));
  command.add_flag("--stretch", options->stretch, "Items that overfill a device slow each other, and do not queue");
  command.add_option("--noise", options->noise, "Relative standard deviation of the reported times")
      ->check(between(0.0, 1.0));
  add_count(command, "--seed", options->seed, "Of the noise", 0, 1'000'000'000);
  command.callback([options] { run_simulate(*options); });
}

inline void add_workloads_command(CLI::App& app) {
  const auto options = std::make_shared<workloads_options>();
  CLI::App& command = add_command(app, "workloads",
                                  "Simulate ordinary programs, beside plain CUDA and placement by hand", options->json);
  command.add_option("--only", options->only, "Run the cases that have this in their names");
  add_count(command, "--random", options->random, "Draw this many cases, in place of the fixed ones", 0, 100'000);
  add_count(command, "--seed", options->seed, "Of the first drawn case, and of the noise", 0, 1'000'000'000);
  command.add_option("--noise", options->noise, "Relative standard deviation of the times that yoke is told")
      ->check(between(0.0, 1.0));
  command.callback([options] { run_workloads(*options); });
}

inline void add_report_command(CLI::App& app) {
  const auto options = std::make_shared<report_options>();
  CLI::App& command = add_command(app, "report", "Turn a trace into one HTML page", options->json);
  command.add_option("trace", options->trace, "From YOKE_TRACE or simulate --trace; gzipped or plain")->required();
  command.add_option("-o,--output", options->page, "The page\n(default: the trace's name, ending in .html)");
  command.callback([options] { run_report(*options); });
}

inline void add_devices_command(CLI::App& app) {
  const auto options = std::make_shared<devices_options>();
  CLI::App& command =
      add_command(app, "devices", "List the devices, measure their links, and say why any is unusable", options->json);
  add_devices(command, options->devices, "YOKE_DEVICES, or every GPU and the CPU");
  add_count(command, "--mib", options->mebibytes, "The size of a copy", 1, 4096);
  add_count(command, "--repetitions", options->repetitions, "The median counts", 1, 1000);
  command.callback([options] { run_devices(*options); });
}

}  // namespace yoke::bench
