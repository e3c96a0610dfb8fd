#pragma once

#include <CLI/CLI.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "cli/option_kinds.hpp"
#include "commands.hpp"
#include "dag/dag_command.hpp"
#include "overhead/overhead_command.hpp"
#include "overhead/scale_command.hpp"
#include "paced/paced_command.hpp"
#include "paced/paced_loop.hpp"
#include "replay/replay_command.hpp"
#include "simulate/simulate.hpp"
#include "streams/streams_command.hpp"
#include "train/train_command.hpp"

// The options of the commands that time yoke itself.
namespace yoke::bench {

inline void add_paced_command(CLI::App& app) {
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

inline void add_dag_command(CLI::App& app) {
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

inline void add_streams_command(CLI::App& app) {
  const auto options = std::make_shared<streams_options>();
  CLI::App& command =
      add_command(app, "streams", "Time a pipeline and arriving jobs, beside other schedulers", options->json);
  const auto add_list = [&](const char* name, std::vector<double>& values, const char* help) {
    command.add_option(name, values, help)
        ->delimiter(',')
        ->expected(1, 64)
        ->check(between(0.01, 1000.0))
        ->capture_default_str();
  };
  add_list("--speeds", options->speeds, "One for each worker, in order, with commas between them");
  add_list("--stages-ms", options->stages_ms, "The pipeline's stages, at speed 1");
  add_list("--jobs-ms", options->jobs_ms, "The kinds of job, at speed 1");
  add_count(command, "--frames", options->frames, "Through the pipeline; 0 leaves it out", 0, most_repeats);
  add_count(command, "--in-flight", options->in_flight, "Frames at once, for every scheduler", 1, 64);
  add_count(command, "--jobs", options->jobs, "In the burst, and arriving; 0 leaves them out", 0, most_repeats);
  command.add_option("--load", options->load, "Of the arriving jobs")->check(between(0.01, 1.0))->capture_default_str();
  add_count(command, "--seed", options->seed, "Of the jobs", 0, 1'000'000'000);
  command.add_option("--only", options->only, "Run just these schedulers")
      ->delimiter(',')
      ->check(CLI::IsMember(stream_scheduler_names()));
  command.callback([options] { run_streams(*options); });
}

inline void add_cpu_command(CLI::App& app) {
  const auto options = std::make_shared<cpu_options>();
  CLI::App& command = add_command(app, "cpu", "Time loops on the CPU alone, beside tbb::parallel_for", options->json);
  add_count(command, "--threads", options->threads, "For both sides; 0 for every core", 0, 4096);
  add_count(command, "--elements", options->elements, "Of saxpy", 1, std::size_t{1} << 32);
  add_count(command, "--side", options->side, "Of the Mandelbrot picture", 1, 32'768);
  add_count(command, "--repetitions", options->repetitions, "For each side", 1, most_repeats);
  command.callback([options] { run_cpu(*options); });
}

inline void add_replay_command(CLI::App& app) {
  const auto options = std::make_shared<replay_options>();
  CLI::App& command =
      add_command(app, "replay", "Time short steps on two threads, beside hand-written ones and OpenMP", options->json);
  command.add_option("--steps-us", options->steps_us, "The lengths of a sweep")
      ->delimiter(',')
      ->check(CLI::Range(0.01, 1e5))
      ->capture_default_str();
  command.add_option("--sides", options->sides, "Of CG's grids")
      ->delimiter(',')
      ->check(CLI::Range(16, 8192))
      ->capture_default_str();
  add_count(command, "--milliseconds", options->milliseconds, "About how long a repetition takes", 1, 10'000);
  add_count(command, "--repetitions", options->repetitions, "For each side", 1, most_repeats);
  command.callback([options] { run_replay(*options); });
}

inline void add_overhead_command(CLI::App& app) {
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

inline void add_scale_command(CLI::App& app) {
  constexpr std::size_t most_tasks = 100'000'000;
  const auto options = std::make_shared<scale_options>();
  CLI::App& command = add_command(app, "scale", "Time and memory for each task, in graphs of two sizes", options->json);
  add_count(command, "--threads", options->threads, "0 for every core", 0, 4096);
  add_count(command, "--small", options->small, "Tasks in the smaller graphs", 1000, most_tasks);
  add_count(command, "--large", options->large, "Tasks in the larger graphs", 1000, most_tasks);
  add_count(command, "--repetitions", options->repetitions, "Runs after the first", 1, most_repeats);
  command.callback([options] { run_scale(*options); });
}

inline void add_algorithms_command(CLI::App& app) {
  const auto options = std::make_shared<algorithms_options>();
  CLI::App& command =
      add_command(app, "algorithms", "Time the algorithms on the CPU alone, beside oneTBB's own", options->json);
  add_count(command, "--threads", options->threads, "For both sides; 0 for every core", 0, 4096);
  add_count(command, "--elements", options->elements, "Of all but the sorts", 1, std::size_t{1} << 32);
  add_count(command, "--keys", options->keys, "To sort", 1, std::size_t{1} << 32);
  add_count(command, "--repetitions", options->repetitions, "For each side", 1, most_repeats);
  command.callback([options] { run_algorithms(*options); });
}

inline void add_dispatch_command(CLI::App& app) {
  const auto options = std::make_shared<dispatch_options>();
  CLI::App& command =
      add_command(app, "dispatch", "Time the dispatcher itself, on 4 to 64 simulated devices", options->json);
  add_count(command, "--epochs", options->epochs, "Of 20 ms, from a cold start", 1, most_repeats);
  add_count(command, "--repetitions", options->repetitions, "The median counts", 1, most_repeats);
  command.callback([options] { run_dispatch(*options); });
}

#ifdef YOKE_BENCH_TRAIN
inline void add_train_command(CLI::App& app) {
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
      command.add_flag("--compare", options->compare,
                       "Against fixed splits and the fastest device, at the best batch and rate of a grid");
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

}  // namespace yoke::bench
