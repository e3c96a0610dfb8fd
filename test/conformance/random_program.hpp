#pragma once

#include <yoke/config.hpp>
#include <yoke/range.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bodies.hpp"
#include "platform.hpp"
#include "random.hpp"

// A seeded random program, as plain data: buffers, a graph, devices, and what the user does between runs.
namespace conformance {

YOKE_HD inline std::size_t within(std::size_t row, std::size_t rows) { return row < rows ? row : rows - 1; }

/// Which rows of a buffer an index uses.
struct pattern {
  // NOLINTNEXTLINE(performance-enum-size): no padding, which the stand-in for CUDA could take for an address
  enum class shape : std::uint64_t {
    same,
    reversed,
    halo,
    periodic,
    packed,  ///< As in a sparse matrix: three rows for every four indices, so some use none.
    whole,
    transposed,  ///< Any rows, but only column i of them.
  };

  shape kind = shape::same;
  std::size_t reach = 0;
  std::size_t rows = 0;

  [[nodiscard]] YOKE_HD std::size_t count(std::size_t i) const {
    if (kind == shape::packed) return 3 * (i + 1) / 4 - 3 * i / 4;
    return kind == shape::same || kind == shape::reversed ? 1 : 3;
  }

  /// The k-th of count(i) rows. Those of a halo are its two ends and its middle.
  [[nodiscard]] YOKE_HD std::size_t row(std::size_t i, std::size_t k) const {
    const std::size_t shifted = i + k * reach;
    switch (kind) {
      case shape::reversed: return rows - 1 - i;
      case shape::halo: return shifted < reach ? 0 : within(shifted - reach, rows);
      case shape::periodic: return (shifted + reach * (rows - 1)) % rows;
      case shape::packed: return 3 * i / 4;
      case shape::whole:
      case shape::transposed: return mix(3 * i + k) % rows;
      case shape::same: break;
    }
    return i;
  }

  /// The column that cell (i, own) reads.
  [[nodiscard]] YOKE_HD std::size_t column(std::size_t i, std::size_t own) const {
    return kind == shape::transposed ? i : own;
  }
};

enum class step_kind : std::uint8_t { for_each, for_each_cell, for_chunks, task, host_task, reduce, accumulate };

/// One task. It reads a buffer and a scalar, and writes another buffer or, if it reduces, a new scalar.
struct step {
  step_kind kind = step_kind::for_each;
  std::size_t size = 0;
  std::size_t source = 0;
  pattern reads;
  std::size_t target = 0;
  pattern writes;
  bool keeps_target = false;          ///< update or accumulate_into, not overwrite or accumulate.
  std::optional<std::size_t> scalar;  ///< Of an earlier reduction; otherwise the epoch.
  std::optional<std::size_t> after;   ///< An earlier step that precedes it.
  word salt = 0;
  bool lists_rows = false;   ///< It reads by segments or indexed_by, with the pattern in a buffer.
  bool takes_least = false;  ///< Its accumulation is by minimum.

  // These may change who computes what, but not the result.
  std::vector<double> ratios;  ///< Pinned, unless empty.
  std::size_t alignment = 1;
  std::size_t min_item = 1;
};

/// Consecutive steps that form an inner graph. A flag is decided from a table, before them and at the end of each pass.
struct block {
  enum class form : std::uint8_t { compose, repeat, when, repeat_while };

  form kind = form::compose;
  yoke::range steps;
  std::size_t passes = 1;
  std::size_t table = 0;

  [[nodiscard]] bool has_flag() const { return kind == form::when || kind == form::repeat_while; }
  [[nodiscard]] bool holds(std::size_t step) const { return steps.begin <= step && step < steps.end; }
};

enum class interlude : std::uint8_t { nothing, read, write, swap, new_executor, resize };

struct program_run {
  std::size_t epochs = 1;
  interlude then = interlude::nothing;
  std::size_t buffer = 0;  ///< A grid; a swap takes the next one too.
  std::size_t in_flight = 1;
};

struct buffer_plan {
  enum class origin : std::uint8_t { zeroed, filled, borrowed };

  std::size_t rows = 0;
  origin from = origin::zeroed;
};

struct program {
  static constexpr std::size_t tables = 2;  ///< Small buffers, listed after the grids, that fit on any device.

  std::size_t columns = 1;
  std::vector<buffer_plan> buffers;
  std::vector<step> steps;
  std::optional<block> inner;
  std::vector<program_run> runs;
  std::vector<device_wish> devices;

  [[nodiscard]] std::size_t grids() const { return buffers.size() - tables; }

  /// For interlude::resize: a split step outside the inner graph, if there is one, and a size that it fits.
  [[nodiscard]] std::optional<std::pair<std::size_t, std::size_t>> resizing(const program_run& run) const {
    for (std::size_t i = run.buffer; i < run.buffer + steps.size(); ++i) {
      const std::size_t position = i % steps.size();
      const step& each = steps[position];
      if (each.kind != step_kind::task && each.kind != step_kind::host_task && !(inner && inner->holds(position)))
        return std::pair(position, 1 + mix(run.epochs + i) % each.size);
    }
    return std::nullopt;
  }
};

struct program_limits {
  std::size_t rows = 5000;
  std::size_t columns = 32;
  std::size_t steps = 7;
  std::size_t epochs = 6;  ///< In one run. Replay begins with the fourth.
  bool mostly_unsplit = false;
};

class program_generator {
 public:
  program_generator(std::uint64_t seed, program_limits most) : dice_(seed), most_(most), tight_(dice_.one_in(2)) {}

  [[nodiscard]] program generate() && {
    choose_buffers();
    for (std::size_t left = dice_.between(1, 8); left > 0; --left) made_.devices.push_back(choose_device());
    for (std::size_t left = dice_.between(1, most_.steps); left > 0; --left) made_.steps.push_back(choose_step());
    for (std::size_t left = dice_.between(1, 3); left > 0; --left) {
      made_.runs.push_back({dice_.between(1, most_.epochs), static_cast<interlude>(dice_.below(6)), any_grid()});
    }
    if (dice_.one_in(3)) made_.inner = choose_block();
    for (program_run& run : made_.runs) run.in_flight = dice_.one_in(3) ? dice_.between(2, 4) : 1;
    return std::move(made_);
  }

 private:
  using shape = pattern::shape;
  static constexpr std::size_t most_table_rows = 9;
  static constexpr std::size_t least_budget_divisor = 10;  // The tightest budget is this fraction of a grid.

  void choose_buffers() {
    made_.columns = dice_.pick<std::size_t>({1, 1, 3, most_.columns});
    const std::size_t most_rows = made_.columns > 3 ? most_.rows * 6 / 25 : most_.rows;
    const std::size_t rows = dice_.one_in(6) ? dice_.between(1, 12) : dice_.between(13, most_rows);
    made_.buffers.assign(dice_.between(2, 4), {.rows = rows});
    for (std::size_t i = 0; i < program::tables; ++i) made_.buffers.push_back({dice_.between(1, most_table_rows)});
    for (buffer_plan& buffer : made_.buffers) buffer.from = static_cast<buffer_plan::origin>(dice_.below(3));
  }

  std::size_t any_grid() { return dice_.below(made_.grids()); }
  std::size_t any_table() { return made_.grids() + dice_.below(program::tables); }

  /// Another buffer of the same group, grids or tables.
  std::size_t sibling(std::size_t buffer) {
    const std::size_t grids = made_.grids();
    return buffer < grids ? (buffer + dice_.between(1, grids - 1)) % grids : 2 * grids + 1 - buffer;
  }

  pattern pattern_for(std::size_t buffer, bool may_wrap) {
    auto kind = dice_.pick({shape::same, shape::reversed, shape::halo, shape::halo, shape::periodic, shape::packed});
    if (kind == shape::periodic && !may_wrap) kind = shape::halo;
    if (buffer >= made_.grids() || (!tight_ && dice_.one_in(8))) kind = shape::whole;
    return {kind, dice_.pick<std::size_t>({1, 1, 2, 7}), made_.buffers[buffer].rows};
  }

  step choose_step() {
    step next{.kind = static_cast<step_kind>(dice_.below(7)), .keeps_target = dice_.one_in(2), .salt = dice_.next()};
    if (most_.mostly_unsplit) favour_unsplit(next);
    const bool unsplit = next.kind == step_kind::task || next.kind == step_kind::host_task;
    const bool needs_little = next.kind == step_kind::task && tight_;
    next.target =
        needs_little || ((unsplit || next.kind == step_kind::accumulate) && dice_.one_in(2)) ? any_table() : any_grid();
    next.source = sibling(next.target);
    if (!needs_little && dice_.one_in(4)) next.source = next.target < made_.grids() ? any_table() : any_grid();

    const std::size_t rows = made_.buffers[unsplit ? next.target : 0].rows;
    next.size = !unsplit && dice_.one_in(4) ? dice_.between(1, rows) : rows;
    next.reads = pattern_for(next.source, next.kind == step_kind::for_each_cell);
    if (unsplit) next.reads.kind = shape::whole;
    next.writes = {dice_.one_in(5) ? shape::reversed : shape::same, 0, made_.buffers[next.target].rows};
    if (next.kind == step_kind::accumulate) next.writes = pattern_for(next.target, true);

    if (!unsplit) choose_forms(next);

    if (reductions_ > 0 && dice_.one_in(2)) next.scalar = dice_.below(reductions_);
    if (!made_.steps.empty() && dice_.one_in(5)) next.after = dice_.below(made_.steps.size());
    if (next.kind == step_kind::reduce) ++reductions_;
    if (!unsplit) choose_limits(next);
    return next;
  }

  /// By the salt, so that the other draws of a seed stay as they are.
  void choose_forms(step& split) const {
    split.lists_rows = split.salt % 3 == 0 && (split.reads.kind != shape::periodic || !tight_);
    split.takes_least =
        split.kind == step_kind::accumulate && split.salt % 2 == 0 && split.writes.kind != shape::periodic;
    const bool column_fits = !tight_ || split.source >= made_.grids() || made_.columns >= least_budget_divisor;
    if (split.kind == step_kind::for_each_cell && split.salt % 3 == 1 && column_fits) {
      split.reads.kind = shape::transposed;
      split.size = split.size < made_.columns ? split.size : made_.columns;
    }
  }

  void favour_unsplit(step& next) {
    if (!dice_.one_in(5)) next.kind = dice_.one_in(5) ? step_kind::host_task : step_kind::task;
  }

  /// Pinned ratios give neighbouring tasks different borders, which a balanced split would avoid.
  void choose_limits(step& split) {
    split.alignment = dice_.pick<std::size_t>({1, 1, 1, 4});
    split.min_item = dice_.pick<std::size_t>({1, 1, 1, 5});
    if (!dice_.one_in(3)) return;
    while (split.ratios.size() < made_.devices.size()) split.ratios.push_back(dice_.pick({0.0, 1.0, 1.0, 5.0}));
    split.ratios[dice_.below(split.ratios.size())] += 1;
  }

  block choose_block() {
    const auto kind = static_cast<block::form>(dice_.below(4));
    const std::size_t first = dice_.below(made_.steps.size());
    const bool loops = kind == block::form::repeat || kind == block::form::repeat_while;
    return {kind,
            {first, dice_.between(first + 1, made_.steps.size())},
            loops ? dice_.pick<std::size_t>({0, 1, 2, 3, 9}) : 1,
            any_table()};
  }

  /// A tight budget holds what any one index needs, and from little more to about one grid.
  device_wish choose_device() {
    device_wish wish{.slowdown = dice_.pick({1.0, 1.0, 1.5, 3.0, 8.0})};
    if (tight_ && !dice_.one_in(5)) {
      const std::size_t rows = 128 + made_.buffers[0].rows / dice_.pick<std::size_t>({1, 3, least_budget_divisor});
      wish.memory_bytes = rows * made_.columns * sizeof(word);
    }
    return wish;
  }

  random dice_;
  program_limits most_;
  bool tight_;  // Devices have too little memory to hold the grids.
  program made_;
  std::size_t reductions_ = 0;
};

inline program random_program(std::uint64_t seed, program_limits most = {}) {
  return program_generator(seed, most).generate();
}

/// For a failure's message. Kinds are given by their numbers in the enumerations above.
inline std::string describe(const program& plan) {
  const auto text = [](auto number) { return std::to_string(static_cast<std::size_t>(number)); };
  const auto use = [&](std::size_t buffer, const pattern& rows) {
    return " buffer " + text(buffer) + " (" + text(rows.rows) + " rows, pattern " + text(rows.kind) + ", reach " +
           text(rows.reach) + ")";
  };
  std::string lines = text(plan.columns) + " columns; budgets";
  for (const device_wish& wish : plan.devices) lines += wish.memory_bytes ? " " + text(*wish.memory_bytes) : " none";
  for (const step& each : plan.steps) {
    lines += "\n  kind " + text(each.kind) + ", size " + text(each.size) + ": reads" + use(each.source, each.reads) +
             (each.keeps_target ? ", changes" : ", replaces") + use(each.target, each.writes) +
             (each.ratios.empty() ? "" : ", pinned");
  }
  if (plan.inner) {
    lines += "\n  steps " + yoke::detail::to_text(plan.inner->steps) + " are a block of form " +
             text(plan.inner->kind) + ", with " + text(plan.inner->passes) + " passes";
  }
  for (const program_run& run : plan.runs) {
    lines +=
        "\n  " + text(run.epochs) + " epochs, " + text(run.in_flight) + " in flight, then interlude " + text(run.then);
  }
  return lines;
}

}  // namespace conformance
