// yoke-bench with its `demo` command alone, which scripts/demo can build in a fraction of the time.

#include <CLI/CLI.hpp>

#include "cli/program.hpp"
#include "cli/workloads.hpp"

int main(int count, char** arguments) {
  namespace bench = yoke::bench;
  return bench::run_program(count, arguments,
                            [](CLI::App& app) { bench::add_demo_command(app, bench::workload_kinds().front()); });
}
