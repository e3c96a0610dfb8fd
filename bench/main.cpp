#include <CLI/CLI.hpp>

#include <string_view>

#include "cli/benchmarks.hpp"
#include "cli/program.hpp"
#include "cli/tools.hpp"
#include "cli/workloads.hpp"
#ifdef YOKE_BENCH_GPU
#include "gpu/gpu_command.hpp"
#endif

namespace yoke::bench {
namespace {

void add_commands(CLI::App& app) {
  add_devices_command(app);
  add_report_command(app);
  add_simulate_command(app);
  add_workloads_command(app);
  for (const workload_kind& kind : workload_kinds()) {
    if (std::string_view(kind.name) == "kmeans") add_demo_command(app, kind);
    add_workload_command(app, kind);
  }
  add_paced_command(app);
  add_dag_command(app);
  add_streams_command(app);
  add_cpu_command(app);
  add_replay_command(app);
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
}

}  // namespace
}  // namespace yoke::bench

int main(int count, char** arguments) { return yoke::bench::run_program(count, arguments, yoke::bench::add_commands); }
