#pragma once

#include <cstddef>

#include "../execution/block.hpp"
#include "../execution/memory.hpp"
#include "statement.hpp"

namespace cuda_double::ptx {

/// The `[a+8]` of a load, a store or an atomic, with the modifiers that they share.
class memory_operand {
 public:
  memory_operand(statement& s, std::size_t position)
      : base_(s.at(position).terms.front().where),
        offset_(s.at(position).offset),
        shared_(s.take_space() == state_space::shared),
        releases_(!s.take_any({".release", ".acq_rel"}).empty()),
        strong_(!s.take_any({".volatile", ".relaxed", ".acquire"}).empty() || releases_) {
    // One kernel runs at a time, on memory with no caches.
    s.ignore(
        {".weak", ".mmio", ".cta", ".cluster", ".gpu", ".sys", ".nc", ".ca", ".cg", ".cs", ".lu", ".cv", ".wb", ".wt"});
    s.ignore_starting_with(".L1::");
    s.ignore_starting_with(".L2::");
  }

  /// A generic address.
  [[nodiscard]] address in_lane(const warp& threads, unsigned lane) const {
    const address at = threads.read(base_)[lane] + offset_;
    return shared_ ? in_window(window::shared, at & low_bits(32)) : at;
  }

  /// Whether all lanes read one place, with no record kept of which did.
  [[nodiscard]] bool is_uniform() const { return base_.constant && !shared_; }
  [[nodiscard]] tolerance tolerates() const { return strong_ ? tolerance::strong_accesses : tolerance::none; }

  void before_load(warp& threads) const {
    if (strong_) threads.parent().order().acquire();
  }
  void before_store(warp& threads) const {
    if (releases_) threads.parent().release();
  }

 private:
  operand base_;
  word offset_;
  bool shared_;
  bool releases_;
  bool strong_;
};

}  // namespace cuda_double::ptx
