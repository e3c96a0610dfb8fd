#include <CLI/CLI.hpp>

#include <exception>
#include <iostream>
#include <new>
#include <string_view>

#include "cli/benchmarks.hpp"
#include "cli/tools.hpp"
#include "cli/workloads.hpp"
#include "output.hpp"
#ifdef YOKE_BENCH_GPU
#include "gpu/gpu_command.hpp"
#endif

namespace yoke::bench {
namespace {

constexpr int exit_wrong_result = 1;
constexpr int exit_cannot_run = 2;

int run(int count, char** arguments) {
  CLI::App app("Tools and benchmarks for yoke. Each command has its own --help, and --json.", "yoke-bench");
  app.footer("Exit status: 0 for success, 1 for a wrong result, 2 for anything else.");
  app.require_subcommand(0, 1);
  add_devices_command(app);
  add_report_command(app);
  add_simulate_command(app);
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
