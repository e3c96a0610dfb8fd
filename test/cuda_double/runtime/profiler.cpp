#include "profiler.hpp"

#include <algorithm>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <utility>

#include "world.hpp"

namespace cuda_double {

void profiler::start(const moment& now) {
  if (!std::exchange(ever_started_, true)) {
    gathered_ = {};
    since_.reset();
  }
  if (!since_) since_ = now;
}

void profiler::stop(const moment& now) {
  gathered_ = result(now);
  since_.reset();
}

profile profiler::result(const moment& now) const {
  profile all = gathered_;
  if (!since_) return all;
  ++all.epochs;
  all.elapsed.seconds += now.seconds - since_->seconds;
  all.elapsed.round_trips += now.round_trips - since_->round_trips;
  all.elapsed.wake_ups += now.wake_ups - since_->wake_ups;
  return all;
}

std::size_t profile::total_calls() const {
  std::size_t total = 0;
  for (const auto& [name, count] : calls) total += count;
  return total;
}

std::ostream& operator<<(std::ostream& out, const profile& measured) {
  constexpr int name_width = 40;
  constexpr int number_width = 12;
  const auto epochs = static_cast<double>(std::max<std::size_t>(measured.epochs, 1));
  std::ostringstream table;  // The caller's stream keeps its format.
  const auto row = [&](const std::string& name, auto total) {
    table << std::left << std::setw(name_width) << name << std::right << std::setw(number_width) << std::fixed
          << std::setprecision(1) << static_cast<double>(total) / epochs << '\n';
  };
  table << "Simulated, for each of " << measured.epochs << (measured.epochs == 1 ? " epoch\n" : " epochs\n");
  row("Microseconds", measured.elapsed.seconds * 1e6);
  row("Host round trips on the critical path", measured.elapsed.round_trips);
  row("Thread wake-ups on the critical path", measured.elapsed.wake_ups);
  row("CUDA calls", measured.total_calls());
  for (const auto& [name, count] : measured.calls) row("  " + std::string(name), count);
  return out << table.str();
}

}  // namespace cuda_double

cudaError_t cudaProfilerStart() {
  using namespace cuda_double;
  return call(__func__, call_kind::query, [](world& w) { w.profiling.start(w.now()); });
}

cudaError_t cudaProfilerStop() {
  using namespace cuda_double;
  return call(__func__, call_kind::query, [](world& w) { w.profiling.stop(w.now()); });
}
