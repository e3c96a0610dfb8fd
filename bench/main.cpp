#include <CLI/CLI.hpp>

#include <cstddef>
#include <exception>
#include <filesystem>
#include <iostream>
#include <memory>
#include <new>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "commands.hpp"
#include "dag/dag_command.hpp"
#include "input/machine_options.hpp"
#include "input/text.hpp"
#include "output.hpp"
#include "overhead/overhead_command.hpp"
#include "overhead/scale_command.hpp"
#include "paced/paced_command.hpp"
#include "paced/paced_loop.hpp"
#include "simulate/simulate.hpp"
#include "train/train_command.hpp"
#ifdef YOKE_BENCH_GPU
#include "gpu/gpu_command.hpp"
#endif

namespace yoke::bench {
namespace {

constexpr int exit_wrong_result = 1;
constexpr int exit_cannot_run = 2;
constexpr std::size_t most_repeats = 1'000'000;
constexpr const char* fashion_mnist = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz";

/// Stricter than CLI::Range, which lets "nan" pass and reads "010" as octal.
template <class T>
CLI::Validator between(T least, T most) {
  std::ostringstream bounds;
  bounds << "from " << least << " to " << most;
  const auto check = [=, bounds = bounds.str()](std::string& text) -> std::string {
    const auto number = to_number<T>(trimmed(text));
    if (number && *number >= least && *number <= most) {
      if constexpr (std::is_integral_v<T>) text = std::to_string(*number);
      return {};
    }
    return excerpt(text) + (std::is_integral_v<T> ? " is not a whole number " : " is not a number ") + bounds;
  };
  return {check, bounds.str()};
}

CLI::Option* add_count(CLI::App& command, const std::string& name, std::size_t& value, const std::string& help,
                       std::size_t least, std::size_t most) {
  return command.add_option(name, value, help)->transform(between(least, most))->capture_default_str();
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& summary, bool& json_output) {
  CLI::App& command = *app.add_subcommand(name, summary);
  command.add_flag("--json", json_output, "Print JSON in place of text");
  return command;
}

void add_input(CLI::App& command, const workload_kind& kind, workload_input& input, const std::string& usual) {
  input.size = kind.usual_size;
  CLI::Option* const size = add_count(command, "--size", input.size, kind.size_counts, kind.least_size, kind.most_size);
  if (kind.file_holds == nullptr) return;
  command.add_option("file", input.file, std::string(kind.file_holds) + ", gzipped or plain\n(default: " + usual + ")")
      ->check([](const std::string& path) { return path.empty() ? "the name is empty" : ""; })
      ->excludes(size);
}

void add_devices(CLI::App& command, std::string& devices, const std::string& usual) {
  command.add_option("--devices", devices,
                     "With commas between them: " + std::string(device_forms) + "\n(default: " + usual + ")");
}

void add_workload_command(CLI::App& app, const workload_kind& kind) {
  const auto options = std::make_shared<workload_options>();
  CLI::App& command = add_command(app, kind.name, kind.summary, options->json);
  command.group("Workloads, each checked against a serial version");
  add_input(command, kind, options->input, "generated data");
  add_devices(command, options->devices, "every GPU and the CPU");
  command.add_option("--policy", options->policy, std::string(policy_forms))->capture_default_str();
  add_count(command, "--epochs", options->epochs, "Epochs in each run", 1, most_repeats);
  add_count(command, "--repetitions", options->repetitions, "Runs after the first", 1, most_repeats);
  command.callback([&kind, options] { run_workload(kind, *options); });
}

void add_demo_command(CLI::App& app, const workload_kind& kind) {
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

void add_paced_command(CLI::App& app) {
  const auto options = std::make_shared<paced_options>();
  CLI::App& command =
      add_command(app, "paced", "Balance workers of exact speeds, beside other schedulers", options->json);
  command.add_option("--speeds", options->speeds, "One for each worker, in order, with commas between them")
      ->delimiter(',')
      ->expected(1, 64)
      ->check(between(0.01, 1000.0))
      ->capture_default_str();
  command.add_option("--work-ms", options->work_ms, "An epoch on one worker of speed 1")
      ->check(between(0.01, 60'000.0))
      ->capture_default_str();
  add_count(command, "--epochs", options->epochs, "Timed epochs in each case", 3, 10'000);
  command.add_option("--chunks", options->chunks, "Chunk sizes to try for the peers that need one")
      ->delimiter(',')
      ->transform(between(std::size_t{1}, paced_loop::size))
      ->capture_default_str();
  command.add_option("--only", options->only, "Run just these schedulers")
      ->delimiter(',')
      ->check(CLI::IsMember(paced_scheduler_names()));
  command.callback([options] { run_paced(*options); });
}

void add_dag_command(CLI::App& app) {
  const auto options = std::make_shared<dag_options>();
  dag_machine& machine = options->machine;
  CLI::App& command = add_command(app, "dag", "Replay task graphs on unequal devices, beside HEFT", options->json);
  command.add_option("files", options->files, "JSON files; see docs/benchmarks.md")->required();
  command.add_option("--speeds", machine.speeds, "One for each device, in order, with commas between them")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(between(0.01, 1000.0))
      ->capture_default_str();
  command.add_option("--affinity", machine.affinity, "Scale each task's speed on each device by 1/X to X, at random")
      ->check(between(1.0, 100.0))
      ->capture_default_str();
  add_count(command, "--seed", machine.seed, "Of the affinities", 0, 1'000'000'000);
  add_count(command, "--epochs", options->epochs,
            "From a cold start; with --threads the default is " + std::to_string(dag_options::epochs_on_threads), 1,
            10'000);
  CLI::Option* const threads =
      command.add_flag("--threads", options->threads, "Use real threads with timed sleeps, not simulated devices");
  command.add_option("--heft-ms", options->heft_ms, "Scale the tasks' times so that HEFT takes this long")
      ->check(between(0.01, 60'000.0))
      ->needs(threads)
      ->capture_default_str();
  command.add_option("--link-gb-s", machine.link_gb_s, "Between each simulated device and the host")
      ->check(between(1e-3, 1e6))
      ->excludes(threads)
      ->capture_default_str();
  command.callback([&command, options] {
    if (options->threads && command.count("--epochs") == 0) options->epochs = dag_options::epochs_on_threads;
    run_dag(*options);
  });
}

void add_cpu_command(CLI::App& app) {
  const auto options = std::make_shared<cpu_options>();
  CLI::App& command = add_command(app, "cpu", "Time loops on the CPU alone, beside tbb::parallel_for", options->json);
  add_count(command, "--threads", options->threads, "For both sides; 0 for every core", 0, 4096);
  add_count(command, "--elements", options->elements, "Of saxpy", 1, std::size_t{1} << 32);
  add_count(command, "--side", options->side, "Of the Mandelbrot picture", 1, 32'768);
  add_count(command, "--repetitions", options->repetitions, "For each side", 1, most_repeats);
  command.callback([options] { run_cpu(*options); });
}

void add_overhead_command(CLI::App& app) {
  const auto options = std::make_shared<overhead_options>();
  CLI::App& command =
      add_command(app, "overhead", "Time empty tasks and a tiny loop, beside oneTBB and Taskflow", options->json);
  add_count(command, "--threads", options->threads, "For every library; 0 for every core", 0, 4096);
  add_count(command, "--side", options->side, "Of the wavefront; every graph has its square of tasks", 1, 2000);
  add_count(command, "--runs", options->runs, "Of a graph, in each repetition", 1, most_repeats);
  add_count(command, "--elements", options->elements, "Of the loop", 1, std::size_t{1} << 24);
  add_count(command, "--epochs", options->epochs, "Of the loop, in each repetition", 1, most_repeats);
  add_count(command, "--repetitions", options->repetitions, "For each library", 1, most_repeats);
  command.callback([options] { run_overhead(*options); });
}

void add_scale_command(CLI::App& app) {
  constexpr std::size_t most_tasks = 100'000'000;
  const auto options = std::make_shared<scale_options>();
  CLI::App& command = add_command(app, "scale", "Time and memory for each task, in graphs of two sizes", options->json);
  add_count(command, "--threads", options->threads, "0 for every core", 0, 4096);
  add_count(command, "--small", options->small, "Tasks in the smaller graphs", 1000, most_tasks);
  add_count(command, "--large", options->large, "Tasks in the larger graphs", 1000, most_tasks);
  add_count(command, "--repetitions", options->repetitions, "Runs after the first", 1, most_repeats);
  command.callback([options] { run_scale(*options); });
}

void add_algorithms_command(CLI::App& app) {
  const auto options = std::make_shared<algorithms_options>();
  CLI::App& command =
      add_command(app, "algorithms", "Time the algorithms on the CPU alone, beside oneTBB's own", options->json);
  add_count(command, "--threads", options->threads, "For both sides; 0 for every core", 0, 4096);
  add_count(command, "--elements", options->elements, "Of all but the sorts", 1, std::size_t{1} << 32);
  add_count(command, "--keys", options->keys, "To sort", 1, std::size_t{1} << 32);
  add_count(command, "--repetitions", options->repetitions, "For each side", 1, most_repeats);
  command.callback([options] { run_algorithms(*options); });
}

void add_simulate_command(CLI::App& app) {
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

void add_dispatch_command(CLI::App& app) {
  const auto options = std::make_shared<dispatch_options>();
  CLI::App& command =
      add_command(app, "dispatch", "Time the dispatcher itself, on 4 to 64 simulated devices", options->json);
  add_count(command, "--epochs", options->epochs, "Of 20 ms, from a cold start", 1, most_repeats);
  add_count(command, "--repetitions", options->repetitions, "The median counts", 1, most_repeats);
  command.callback([options] { run_dispatch(*options); });
}

#ifdef YOKE_BENCH_TRAIN
void add_train_command(CLI::App& app) {
  constexpr std::size_t most_batch = 1 << 20;
  const auto options = std::make_shared<train_options>();
  CLI::App& command = add_command(app, "train", "Time a perceptron's training to a test accuracy", options->json);
  command.add_option("folder", options->folder, "Of the four IDX files\n(default: Debian's Fashion-MNIST)");
  add_devices(command, options->devices, "emulated devices slowed 1, 2, 4 and 8 times");
  add_count(command, "--hidden", options->hidden, "Units in the hidden layer", 1, 1 << 16);
  add_count(command, "--passes", options->passes, "Over the data, in which the learning rate falls to zero", 1, 10'000);
  command.add_option("--target", options->target, "Test accuracy")->check(between(0.0, 1.0))->capture_default_str();
  add_count(command, "--seeds", options->seeds, "The median counts", 1, 1000);
  CLI::Option* const compare =
      command.add_flag("--compare", options->compare, "Against the even split at the best batch and rate of a grid");
  command.add_flag("--ablation", options->ablation, "With each regulator on and off, steady and with stragglers");
  add_count(command, "--batch", options->batch, "The base batch", 1, most_batch)->excludes(compare);
  command.add_option("--rate", options->rate, "The base batch's learning rate")
      ->check(between(0.0, 1000.0))
      ->capture_default_str()
      ->excludes(compare);
  command.add_option("--batches", options->batches, "Of the grid")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->transform(between(std::size_t{1}, most_batch))
      ->capture_default_str()
      ->needs(compare);
  command.add_option("--rates", options->rates, "Of the grid")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(between(0.0, 1000.0))
      ->capture_default_str()
      ->needs(compare);
  command.callback([options] { run_train(*options); });
}
#endif

int run(int count, char** arguments) {
  CLI::App app("Benchmarks for yoke. Each command has its own --help, and --json.", "yoke-bench");
  app.footer("Exit status: 0 for success, 1 for a wrong result, 2 for anything else.");
  app.require_subcommand(0, 1);
  for (const workload_kind& kind : workload_kinds()) {
    if (std::string_view(kind.name) == "kmeans") add_demo_command(app, kind);
    add_workload_command(app, kind);
  }
  add_paced_command(app);
  add_dag_command(app);
  add_cpu_command(app);
  add_overhead_command(app);
  add_scale_command(app);
  add_algorithms_command(app);
  add_simulate_command(app);
  add_dispatch_command(app);
#ifdef YOKE_BENCH_TRAIN
  add_train_command(app);
#endif
#ifdef YOKE_BENCH_GPU
  add_gpu_command(app);
#endif

  try {
    app.parse(count, arguments);
  } catch (const CLI::RuntimeError& chosen) {
    return chosen.get_exit_code();
  } catch (const CLI::ParseError& stop) {
    return app.exit(stop) == 0 ? 0 : exit_cannot_run;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return exit_cannot_run;
  }
  if (!std::cout.flush()) throw bad_input("cannot write to standard output");
  return 0;
}

int fail(const char* cause, int status) {
  std::cerr << "yoke-bench: " << cause << '\n';
  return status;
}

}  // namespace
}  // namespace yoke::bench

int main(int count, char** arguments) {
  namespace bench = yoke::bench;
  try {
    return bench::run(count, arguments);
  } catch (const bench::wrong_result& failure) {
    return bench::fail(failure.what(), bench::exit_wrong_result);
  } catch (const std::bad_alloc&) {
    return bench::fail("out of memory; try a smaller problem", bench::exit_cannot_run);
  } catch (const std::exception& failure) {
    return bench::fail(failure.what(), bench::exit_cannot_run);
  }
}
