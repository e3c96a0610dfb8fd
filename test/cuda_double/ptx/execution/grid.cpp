#include "grid.hpp"

#include <algorithm>
#include <array>
#include <cfenv>
#include <memory>
#include <utility>

#include "block.hpp"

namespace cuda_double::ptx {
namespace {

/// The most instructions in a warp's turn. Each launch draws one: short turns mix threads, long ones let some run
/// ahead.
constexpr std::array<std::size_t, 3> turn_limits{16, 256, 4096};
/// More would only cost memory.
constexpr std::size_t most_blocks_at_first = 3;
/// When no block has ended in this many instructions, they may be waiting for one that has not started.
constexpr std::size_t instructions_before_another_block = 100'000;

/// A kernel rounds to nearest and traps on nothing, whatever the thread that interprets it has asked for.
class default_floating_point {
 public:
  default_floating_point() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  default_floating_point(const default_floating_point&) = delete;
  default_floating_point& operator=(const default_floating_point&) = delete;
  ~default_floating_point() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

}  // namespace

outcome run(const launch& described, device& gpu) {
  const default_floating_point environment;
  return grid(described, gpu).run();
}

// Blocks start in order, as on hardware: CUB's single-pass scans wait for the blocks before their own.
outcome grid::run() && {
  const std::size_t turn_limit = turn_limits[random_below(turn_limits.size())];
  const std::size_t blocks = described_.grid.count();
  std::size_t wanted = 1 + random_below(most_blocks_at_first);
  std::size_t started = 0;
  std::size_t since_last_end = 0;
  std::vector<std::unique_ptr<block>> resident;
  while (started < blocks || !resident.empty()) {
    while (started < blocks && resident.size() < std::min(wanted, described_.most_resident_blocks)) {
      resident.push_back(std::make_unique<block>(*this, started++));
    }
    const auto chosen = resident.begin() + static_cast<std::ptrdiff_t>(random_below(resident.size()));
    since_last_end += (*chosen)->take_turn(1 + random_below(turn_limit));
    if ((*chosen)->ended()) {
      resident.erase(chosen);
      since_last_end = 0;
    } else if (since_last_end > instructions_before_another_block) {
      ++wanted;
      since_last_end = 0;
    }
  }
  return std::move(outcome_);
}

void grid::forget_regions() { latest_ = {}; }

bool grid::find_region(address at, std::size_t bytes) {
  latest_ = gpu_.region_at(at).value_or(region{});
  return holds(latest_, at, bytes);
}

}  // namespace cuda_double::ptx
