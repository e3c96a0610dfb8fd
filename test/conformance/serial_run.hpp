#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <set>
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

/// By step and index: how often each ran in an epoch that was stopped. A reduction's join follows its last index.
using run_counts = std::vector<std::vector<std::size_t>>;

class serial_run {
 public:
  explicit serial_run(const program& plan) : plan_(plan) {  // NOLINT(modernize-pass-by-value): the callers keep theirs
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

  void resize(std::size_t step, std::size_t size) { plan_.steps[step].size = size; }
  [[nodiscard]] const std::vector<step>& steps() const { return plan_.steps; }

  /// An epoch of which only some indices ran. False if one of them needed the result of one that did not.
  [[nodiscard]] bool run_partly(run_counts counts) {
    left_ = std::move(counts);
    stale_.clear();
    is_sound_ = true;
    run(1);
    --epoch;
    for (const auto& step : std::exchange(left_, {}))
      is_sound_ = is_sound_ && std::ranges::all_of(step, [](std::size_t times) { return times == 0; });
    stale_.clear();
    return is_sound_;
  }

  std::vector<words> buffers;
  words scalars;
  word epoch = 0;
  std::function<void(const step&)> after_step;

 private:
  void carry_out(yoke::range steps) {
    for (std::size_t i = steps.begin; i < steps.end; ++i) {
      const step& next = plan_.steps[i];
      std::vector<bool> runs(next.size);
      for (std::size_t index = 0; index < next.size; ++index) runs[index] = takes_place(i, index);
      if (!left_.empty()) follow_staleness(next, runs);
      const word total = carry_out(next, runs);
      if (next.kind == step_kind::reduce && takes_place(i, next.size)) scalars[scalar_of_[i]] = total;
      if (after_step) after_step(next);
    }
  }

  bool takes_place(std::size_t step, std::size_t index) {
    if (left_.empty()) return true;
    if (left_[step][index] == 0) return false;
    --left_[step][index];
    return true;
  }

  void follow_staleness(const step& task, const std::vector<bool>& runs) {
    for (std::size_t i = 0; i < task.size; ++i) {
      for (std::size_t k = 0; runs[i] && k < task.reads.count(i); ++k)
        is_sound_ = is_sound_ && !stale_.contains({task.source, task.reads.row(i, k)});
      for (std::size_t k = 0; task.kind != step_kind::reduce && k < task.writes.count(i); ++k) {
        const std::pair row(task.target, task.writes.row(i, k));
        if (!runs[i]) stale_.insert(row);
        if (runs[i] && task.kind != step_kind::accumulate) is_sound_ = is_sound_ && !stale_.contains(row);
      }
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
      case pattern::shape::whole:
      case pattern::shape::transposed: break;
    }
    return true;
  }

  [[nodiscard]] word digest(const step& task, std::size_t i, std::size_t column) const {
    word sum = task.salt + i + (task.scalar ? scalars[*task.scalar] : epoch);
    for (std::size_t k = 0; k < task.reads.count(i); ++k) {
      sum = mix(sum + buffers[task.source].at(task.reads.row(i, k) * plan_.columns + task.reads.column(i, column)));
    }
    return sum;
  }

  void clear_sums(const step& task) {
    words& target = buffers[task.target];
    for (std::size_t at = 0; at < target.size(); ++at) {
      if (declares(task.writes, task.size, at / plan_.columns)) target[at] = task.takes_least ? ~word{0} : 0;
    }
  }

  static word joined(const step& task, word cell, word value) {
    if (task.takes_least) return std::min(cell, value);
    return (task.kind == step_kind::accumulate || task.keeps_target ? cell : 0) + value;
  }

  /// Returns what a reduction would.
  word carry_out(const step& task, const std::vector<bool>& runs) {
    const std::size_t columns = plan_.columns;
    words& target = buffers[task.target];
    const bool adds = task.kind == step_kind::accumulate;
    if (adds && !task.keeps_target && std::count(runs.begin(), runs.end(), true) > 0) clear_sums(task);
    word total = task.salt;
    for (std::size_t i = 0; i < task.size; ++i) {
      for (std::size_t column = 0; runs[i] && column < columns; ++column) {
        const word value = digest(task, i, column);
        total += value;
        if (task.kind == step_kind::reduce) continue;
        for (std::size_t k = 0; k < task.writes.count(i); ++k) {
          word& cell = target.at(task.writes.row(i, k) * columns + column);
          cell = joined(task, cell, value);
        }
      }
    }
    return total;
  }

  program plan_;
  std::vector<std::size_t> scalar_of_;  // By step.
  run_counts left_;                     // Empty in a whole epoch.
  /// The buffers and rows that skipped indices would have written.
  std::set<std::pair<std::size_t, std::size_t>> stale_;
  bool is_sound_ = true;
};

}  // namespace conformance
