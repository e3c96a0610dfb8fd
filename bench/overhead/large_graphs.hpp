#pragma once

#include <yoke/yoke.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "output.hpp"
#include "workloads/check.hpp"
#include "workloads/random.hpp"

// Graphs of any size that keep no memory of their own for each task, so that all of it is yoke's.
namespace yoke::bench {

/// Each task follows the one before it, through `precede`.
class deep_chain {
 public:
  explicit deep_chain(std::size_t size) : size_(size) {}

  void add_to(graph& tasks) {
    node last;
    for (std::size_t id = 0; id < size_; ++id) {
      const node next = tasks.host_task("link", [this, id] {
        if (ended_++ % size_ != id) throw wrong_result("task " + std::to_string(id) + " ran out of turn");
      });
      if (id > 0) last.precede(next);
      last = next;
    }
  }

  void check(std::size_t runs) const {
    if (ended_ != runs * size_) throw wrong_result("only " + std::to_string(ended_) + " tasks ran");
  }

 private:
  std::size_t size_;
  std::size_t ended_ = 0;
};

/// Each task updates one of 1,024 buffers from another, both drawn at random, and from one that all tasks read.
/// No edge is stated, and the result depends on the order of every two tasks that conflict.
class inferred_web {
 public:
  explicit inferred_web(std::size_t size) : size_(size) {
    for (word cell = 0; cell < cells; ++cell) cells_.emplace_back(std::vector{cell});
  }

  void add_to(graph& tasks) const {
    const buffer<word> shared(std::vector{salt});
    const auto body = [](view<const word> common, view<const word> from, view<word> to) {
      to[0] = mix(common[0], from[0], to[0]);
    };
    for (std::size_t id = 0; id < size_; ++id) {
      const auto [from, to] = cells_of(id);
      tasks.host_task("mix", read(shared), read(cells_[from]), update(cells_[to]), body);
    }
  }

  void check(std::size_t runs) const {
    std::vector<word> computed;
    std::vector<word> serial;
    for (word cell = 0; cell < cells; ++cell) {
      computed.push_back(cells_[cell].read()[0]);
      serial.push_back(cell);
    }
    for (std::size_t step = 0; step < runs * size_; ++step) {
      const auto [from, to] = cells_of(step % size_);
      serial[to] = mix(salt, serial[from], serial[to]);
    }
    require_equal("the result", computed, serial);
  }

 private:
  using word = std::uint64_t;
  static constexpr std::size_t cells = 1024;
  static constexpr word salt = 12345;

  static word mix(word common, word from, word to) { return random_bits(to) + from + common; }

  static std::pair<std::size_t, std::size_t> cells_of(std::size_t id) {
    const std::size_t from = random_bits(2 * id) % cells;
    return {from, (from + 1 + random_bits(2 * id + 1) % (cells - 1)) % cells};
  }

  std::size_t size_;
  std::vector<buffer<word>> cells_;
};

}  // namespace yoke::bench
