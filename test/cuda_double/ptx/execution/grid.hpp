#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "../launch.hpp"
#include "global_writes.hpp"

namespace cuda_double::ptx {

/// One launch while it runs: what its blocks share, and whose turn it is.
class grid {
 public:
  grid(const launch& described, device& gpu) : described_(described), gpu_(gpu), random_(described.seed) {}

  outcome run() &&;

  [[nodiscard]] const launch& described() const { return described_; }
  [[nodiscard]] program& code() const { return *described_.code; }
  [[nodiscard]] device& gpu() const { return gpu_; }
  global_writes& writes() { return writes_; }

  std::uint32_t random_bits() { return static_cast<std::uint32_t>(random_()); }
  std::size_t random_below(std::size_t bound) { return random_bits() % bound; }
  void count(std::uint64_t thread_instructions) { outcome_.thread_instructions += thread_instructions; }

  /// Where bytes of global memory are, or null if no allocation holds them all. Adds them to the footprint.
  std::byte* reach(const access& wanted) {
    if (!holds(latest_, wanted.at, wanted.bytes) && !find_region(wanted.at, wanted.bytes)) return nullptr;
    outcome_.touched[wanted.kind_for_other_kernels()].add(wanted.at, wanted.at + wanted.bytes);
    return latest_.data + (wanted.at - latest_.begin);
  }
  /// After a free.
  void forget_regions();

 private:
  static bool holds(const region& whole, address at, std::size_t bytes) {
    return at - whole.begin < whole.bytes && bytes <= whole.bytes - (at - whole.begin);
  }
  bool find_region(address at, std::size_t bytes);

  const launch& described_;
  device& gpu_;
  std::mt19937 random_;
  region latest_;
  global_writes writes_;
  outcome outcome_;
};

}  // namespace cuda_double::ptx
