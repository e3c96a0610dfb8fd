#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "random_program.hpp"

// What a random program means, in plain loops over vectors. It uses nothing of yoke's, and none of the bodies.
namespace conformance {

inline words first_contents(const program& plan, std::size_t buffer) {
  const bool zeroed = plan.buffers[buffer].from == buffer_plan::origin::zeroed;
  return tabulate(plan.buffers[buffer].rows * plan.columns,
                  [&](std::size_t i) { return zeroed ? 0 : mix(8 * i + buffer); });
}

class serial_run {
 public:
  explicit serial_run(const program& plan) : plan_(plan) {
    for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer)
      buffers.push_back(first_contents(plan, buffer));
  }

  void run(std::size_t epochs) {
    for (; epochs > 0; --epochs, ++epoch_) {
      scalars.clear();
      for (const step& next : plan_.steps) carry_out(next);
    }
  }

  std::vector<words> buffers;
  words scalars;

 private:
  /// Whether the first `size` indices declare the row between them.
  static bool declares(const pattern& rows, std::size_t size, std::size_t row) {
    switch (rows.kind) {
      case pattern::shape::same: return row < size;
      case pattern::shape::reversed: return row + size >= rows.rows;
      case pattern::shape::halo: return row < size + rows.reach;
      case pattern::shape::periodic: return row < size + rows.reach || row + rows.reach >= rows.rows;
      case pattern::shape::packed: return row < 3 * size / 4;
      case pattern::shape::whole: break;
    }
    return true;
  }

  [[nodiscard]] word digest(const step& task, std::size_t i, std::size_t column) const {
    word sum = task.salt + i + (task.scalar ? scalars[*task.scalar] : epoch_);
    for (std::size_t k = 0; k < task.reads.count(i); ++k) {
      sum = mix(sum + buffers[task.source].at(task.reads.row(i, k) * plan_.columns + column));
    }
    return sum;
  }

  void carry_out(const step& task) {
    const std::size_t columns = plan_.columns;
    words& target = buffers[task.target];
    if (task.kind != step_kind::reduce && !task.keeps_target) {
      for (std::size_t at = 0; at < target.size(); ++at) {
        if (declares(task.writes, task.size, at / columns)) target[at] = 0;
      }
    }
    word total = task.salt;
    for (std::size_t i = 0; i < task.size; ++i) {
      for (std::size_t column = 0; column < columns; ++column) {
        const word value = digest(task, i, column);
        total += value;
        if (task.kind == step_kind::reduce) continue;
        for (std::size_t k = 0; k < task.writes.count(i); ++k)
          target.at(task.writes.row(i, k) * columns + column) += value;
      }
    }
    if (task.kind == step_kind::reduce) scalars.push_back(total);
  }

  const program& plan_;
  word epoch_ = 0;
};

}  // namespace conformance
