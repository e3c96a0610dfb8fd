#pragma once

#include <CLI/CLI.hpp>

#include <filesystem>
#include <memory>
#include <string>

#include "cli/option_kinds.hpp"
#include "commands.hpp"

// The options of the commands that run a workload.
namespace yoke::bench {

inline constexpr const char* fashion_mnist = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz";

inline void add_input(CLI::App& command, const workload_kind& kind, workload_input& input, const std::string& usual) {
  input.size = kind.usual_size;
  CLI::Option* const size = add_count(command, "--size", input.size, kind.size_counts, kind.least_size, kind.most_size);
  if (kind.file_holds == nullptr) return;
  command.add_option("file", input.file, std::string(kind.file_holds) + ", gzipped or plain\n(default: " + usual + ")")
      ->check([](const std::string& path) { return path.empty() ? "the name is empty" : ""; })
      ->excludes(size);
}

inline void add_workload_command(CLI::App& app, const workload_kind& kind) {
  const auto options = std::make_shared<workload_options>();
  CLI::App& command = add_command(app, kind.name, kind.summary, options->json);
  command.group("Workloads, each checked against a serial version");
  add_input(command, kind, options->input, "generated data");
  add_devices(command, options->devices, "YOKE_DEVICES, or every GPU and the CPU");
  command.add_option("--policy", options->policy, std::string(policy_forms))->capture_default_str();
  add_count(command, "--epochs", options->epochs, "Epochs in each run", 1, most_repeats);
  add_count(command, "--repetitions", options->repetitions, "Runs after the first", 1, most_repeats);
  command.callback([&kind, options] { run_workload(kind, *options); });
}

inline void add_demo_command(CLI::App& app, const workload_kind& kind) {
  const auto options = std::make_shared<demo_options>();
  CLI::App& command =
      add_command(app, "demo", "Watch the shares converge on k-means, beside the even split", options->json);
  add_input(command, kind, options->input, "Fashion-MNIST where Debian's package is installed, or generated data");
  add_devices(command, options->devices, "the GPUs, or emulated devices when there are fewer than two");
  add_count(command, "--epochs", options->epochs, "Epochs for each split", 1, 10'000);
  command.callback([&command, &kind, options] {
    if (command.count("file") + command.count("--size") == 0 && std::filesystem::exists(fashion_mnist)) {
      options->input.file = fashion_mnist;
    }
    run_demo(kind, *options);
  });
}

}  // namespace yoke::bench
