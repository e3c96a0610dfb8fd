#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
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

inline bool flag_for(word cell, word epoch) { return mix(cell + epoch) % 3 != 0; }

class serial_run {
 public:
  explicit serial_run(const program& plan) : plan_(plan) {
    for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer)
      buffers.push_back(first_contents(plan, buffer));
    for (const step& each : plan.steps) {
      scalar_of_.push_back(scalars.size());
      if (each.kind == step_kind::reduce) scalars.push_back(each.salt);
    }
  }

  void run(std::size_t epochs) {
    const block inner = plan_.inner.value_or(block{});
    const auto goes_on = [&] { return !inner.has_flag() || flag_for(buffers[inner.table].front(), epoch); };
    for (; epochs > 0; --epochs, ++epoch) {
      carry_out({0, inner.steps.begin});
      for (std::size_t pass = 0; pass < inner.passes && goes_on(); ++pass) carry_out(inner.steps);
      carry_out({inner.steps.end, plan_.steps.size()});
    }
  }

  std::vector<words> buffers;
  words scalars;
  word epoch = 0;
  std::function<void(const step&)> after_step;

 private:
  void carry_out(yoke::range steps) {
    for (std::size_t i = steps.begin; i < steps.end; ++i) {
      const step& next = plan_.steps[i];
      const word total = carry_out(next);
      if (next.kind == step_kind::reduce) scalars[scalar_of_[i]] = total;
      if (after_step) after_step(next);
    }
  }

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
    word sum = task.salt + i + (task.scalar ? scalars[*task.scalar] : epoch);
    for (std::size_t k = 0; k < task.reads.count(i); ++k) {
      sum = mix(sum + buffers[task.source].at(task.reads.row(i, k) * plan_.columns + column));
    }
    return sum;
  }

  /// Returns what a reduction would.
  word carry_out(const step& task) {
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
    return total;
  }

  const program& plan_;
  std::vector<std::size_t> scalar_of_;  // By step.
};

}  // namespace conformance
