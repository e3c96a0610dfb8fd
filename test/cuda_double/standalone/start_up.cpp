// Gives a program with an ordinary main a machine, from before its global objects until after them. The environment
// variable YOKE_STAND_IN holds the options.
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

#include "cuda_double/timed/virtual_time.hpp"
#include "options.hpp"

namespace cuda_double {
namespace {

constexpr int bad_option_status = 2;
constexpr int broken_rule_status = 86;
constexpr std::size_t most_violations_shown = 10;
constexpr std::chrono::seconds idle_time{1};

/// Never destroyed, since other threads may call CUDA to the last.
basic_machine* host = nullptr;
bool timed = false;
std::atomic<std::size_t> violations{0};

/// At once, in case the program goes on to crash.
void show(const violation& found) {
  if (++violations > most_violations_shown) return;
  const std::string name(rule_names[static_cast<std::size_t>(found.broken)]);
  std::fprintf(stderr, "stand-in: %s: %s\n", name.c_str(), found.detail.c_str());
}

void fail_if_rules_were_broken() {
  if (violations == 0) return;
  std::fflush(nullptr);
  std::fprintf(stderr, "stand-in: %zu broken, with seed %ju\n", violations.load(), std::uintmax_t{host->seed()});
  std::_Exit(broken_rule_status);
}

/// Work is deferred until a call waits for it, but a program may wait by watching mapped memory.
[[noreturn]] void run_work_when_idle() {
  for (std::size_t seen = 0;;) {
    std::this_thread::sleep_for(idle_time);
    const std::size_t calls = host->stats().calls;
    if (std::exchange(seen, calls) == calls) host->run_pending_work();
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread has started
[[gnu::constructor(101)]] void start() {
  try {
    const char* const text = std::getenv("YOKE_STAND_IN");
    standalone_options options = parse_options(text != nullptr ? text : "");
    timed = options.timed;
    if (timed) {
      options.machine.clock = &virtual_time();
      setenv("YOKE_DEVICES", "gpu", 0);  // The CPU's work would take no time.
    }
    options.machine.on_violation = [allowed = options.allowed](const violation& found) {
      if (!allowed.contains(found.broken)) show(found);
    };
    options.machine.checks_kernel_races = !options.allowed.contains(rule::race);
    host = new basic_machine(options.machine);
    if (!timed) std::thread(run_work_when_idle).detach();
    std::at_quick_exit(fail_if_rules_were_broken);
  } catch (const std::invalid_argument& mistake) {
    std::fprintf(stderr, "stand-in: %s\n", mistake.what());
    std::_Exit(bad_option_status);
  }
}
// NOLINTEND(concurrency-mt-unsafe)

[[gnu::destructor(101)]] void finish() {
  if (timed) {
    std::ostringstream table;
    table << host->profiled();
    std::fflush(stdout);
    std::fputs(table.str().c_str(), stderr);
  }
  host->run_pending_work();
  host->check_for_leaks();
  fail_if_rules_were_broken();
}

}  // namespace
}  // namespace cuda_double
