#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "chunk_bodies.hpp"
#include "random_program.hpp"
#include "serial_run.hpp"

// A random program as a yoke graph. Mappers and modes are chosen at run time, so a few kernels serve every program.
namespace conformance {

struct digest_cell {
  pattern reads;
  word salt = 0;

  YOKE_HD word operator()(std::size_t i, std::size_t column, word scalar, input source) const {
    word sum = salt + i + scalar;
    for (std::size_t k = 0; k < reads.count(i); ++k) sum = mix(sum + source(reads.row(i, k), reads.column(i, column)));
    return sum;
  }
};

struct write_cell {
  digest_cell digest;
  pattern writes;
  word old_weight = 0;  ///< 0: the old value is undefined, and must not be read.

  YOKE_HD void operator()(std::size_t i, std::size_t column, word scalar, input source, output target) const {
    word& cell = target(writes.row(i, 0), column);
    cell = (old_weight != 0 ? old_weight * cell : 0) + digest(i, column, scalar, source);
  }
};

struct write_row {
  write_cell cell;

  YOKE_HD void operator()(std::size_t i, word scalar, input source, output target) const {
    for (std::size_t column = 0; column < target.columns(); ++column) cell(i, column, scalar, source, target);
  }
};

struct write_rows {
  write_row row;
  bool unsplit = false;

  YOKE_HD void operator()(yoke::range indices, word scalar, input source, output target) const {
    if (unsplit) indices = {0, target.rows()};
    for (std::size_t i = indices.begin; i < indices.end; ++i) row(i, scalar, source, target);
  }
  void operator()(word scalar, input source, output target) const { (*this)({}, scalar, source, target); }
};

struct scatter_cell {
  digest_cell digest;
  pattern adds;

  YOKE_HD void operator()(std::size_t i, std::size_t column, word scalar, input source,
                          yoke::accumulator<word> sums) const {
    const word value = digest(i, column, scalar, source);
    for (std::size_t k = 0; k < adds.count(i); ++k) sums.add(adds.row(i, k), column, value);
  }
};

struct decide {
  void operator()(word epoch, input table, yoke::view<bool> flag) const { flag[0] = flag_for(table(0, 0), epoch); }
};

/// Returns access(mapper) for any pattern but a periodic one, whose accesses have a type of their own.
template <class Access>
auto through(const pattern& rows, Access access) {
  using mapper = std::function<yoke::range(yoke::range)>;
  switch (rows.kind) {
    case pattern::shape::reversed:
      return access(mapper([last = rows.rows](yoke::range r) { return yoke::range{last - r.end, last - r.begin}; }));
    case pattern::shape::packed:
      return access(mapper([](yoke::range r) { return yoke::range{3 * r.begin / 4, 3 * r.end / 4}; }));
    case pattern::shape::whole: return access(yoke::whole);
    default: return access(yoke::halo(rows.kind == pattern::shape::halo ? rows.reach : 0));
  }
}

/// A read of the same rows through segments, or else indexed_by.
inline auto read_listed(const yoke::buffer<word>& from, const pattern& rows, std::size_t size) {
  if (rows.kind == pattern::shape::packed)
    return yoke::read(from, yoke::segments(yoke::buffer(tabulate(size + 1, [](std::size_t i) { return 3 * i / 4; }))));
  const yoke::buffer<word> indices(size, rows.count(0));
  const std::span<word> named = indices.write();
  for (std::size_t i = 0; i < named.size(); ++i) named[i] = rows.row(i / indices.columns(), i % indices.columns());
  return yoke::read(from, yoke::indexed_by(indices));
}

/// Makes a buffer with these contents and columns, over memory that outlives it.
using lender = std::function<yoke::buffer<word>(const words&, std::size_t columns)>;

class program_graph {
 public:
  /// With `lend`, that makes all the buffers that do not start as zeros.
  explicit program_graph(const program& plan, const lender& lend = nullptr) : columns_(plan.columns) {
    for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) add_buffer(plan, buffer, lend);
    const block inner = plan.inner.value_or(block{});
    yoke::graph inner_graph;
    yoke::node whole_block;
    for (const step& next : plan.steps) {
      const std::size_t position = nodes.size();
      const bool inside = inner.holds(position);
      const yoke::node added = add_task(inside ? inner_graph : graph, "step " + std::to_string(position), next);
      nodes.push_back(added);
      if (next.alignment > 1) added.align(next.alignment);
      if (next.min_item > 1) added.min_item(next.min_item);
      if (!next.ratios.empty()) added.pin(next.ratios);
      if (next.after && inner.holds(*next.after) == inside) nodes[*next.after].precede(added);
      if (next.after && inner.holds(*next.after) && !inside) whole_block.precede(added);
      if (position + 1 == inner.steps.end) whole_block = add_block(inner, inner_graph);
    }
  }

 private:
  std::size_t columns_;
  std::deque<words> lent_;  // Before the buffers, so that it outlives them.

 public:
  std::deque<yoke::buffer<word>> buffers;
  std::deque<yoke::scalar<word>> scalars;
  yoke::graph graph;
  std::vector<yoke::node> nodes;  ///< By step.

 private:
  void add_buffer(const program& plan, std::size_t buffer, const lender& lend) {
    const buffer_plan& wanted = plan.buffers[buffer];
    if (lend && wanted.from != buffer_plan::origin::zeroed) {
      buffers.push_back(lend(first_contents(plan, buffer), columns_));
      return;
    }
    if (wanted.from == buffer_plan::origin::borrowed) {
      buffers.push_back(yoke::borrow(lent_.emplace_back(first_contents(plan, buffer)), columns_));
      return;
    }
    const auto& made = buffers.emplace_back(wanted.rows, columns_);
    if (wanted.from == buffer_plan::origin::filled)
      std::ranges::copy(first_contents(plan, buffer), made.write().begin());
  }

  yoke::node add_block(const block& inner, yoke::graph& steps) {
    if (inner.kind == block::form::compose) return graph.compose("block", steps);
    if (inner.kind == block::form::repeat) return graph.repeat("block", inner.passes, steps);
    const yoke::scalar<bool> flag;
    for (yoke::graph* each : {&graph, &steps}) {
      each->host_task("decide", yoke::read(graph.epoch()), yoke::read(buffers[inner.table]), yoke::overwrite(flag),
                      decide{});
    }
    if (inner.kind == block::form::when) return graph.when("block", flag, steps);
    return graph.repeat_while("block", flag, inner.passes, steps);
  }

  yoke::node add_task(yoke::graph& into, const std::string& name, const step& task) {
    const auto& from = buffers[task.source];
    const auto& to = buffers[task.target];
    const auto reading = [&](auto mapper) { return yoke::read(from, std::move(mapper)); };
    const auto writing = [&](const auto& mapper) {
      return task.keeps_target ? yoke::update(to, mapper) : yoke::overwrite(to, mapper);
    };
    const auto adding = [&](const auto& mapper) {
      return task.keeps_target ? yoke::accumulate_into(to, mapper) : yoke::accumulate(to, mapper);
    };
    const auto lowering = [&](const auto& mapper) {
      return task.keeps_target ? yoke::accumulate_into(to, mapper, yoke::minimum{})
                               : yoke::accumulate(to, mapper, yoke::minimum{});
    };
    const auto scalar = task.scalar ? yoke::read(scalars[*task.scalar]) : yoke::read(graph.epoch());
    const auto source = task.lists_rows ? read_listed(from, task.reads, task.size) : through(task.reads, reading);
    const auto target = through(task.writes, writing);

    const yoke::shape cells{task.size, columns_};
    const digest_cell digest{task.reads, task.salt};
    const write_cell cell{digest, task.writes, task.keeps_target ? 1U : 0U};
    const write_rows all_rows{{cell}, true};
    switch (task.kind) {
      case step_kind::for_each: return into.for_each(name, task.size, scalar, source, target, write_row{cell});
      case step_kind::for_each_cell:
        if (task.reads.kind == pattern::shape::transposed)
          return into.for_each(name, cells, scalar, reading(yoke::transposed), target, cell);
        if (task.reads.kind != pattern::shape::periodic || task.lists_rows)
          return into.for_each(name, cells, scalar, source, target, cell);
        return into.for_each(name, cells, scalar, reading(yoke::periodic(task.reads.reach)), target, cell);
      case step_kind::for_chunks:
        return into.for_chunks(name, task.size, scalar, source, target, chunked<write_rows>{{{cell}, false}});
      case step_kind::task: return into.task(name, scalar, source, writing(yoke::whole), chunked<write_rows>{all_rows});
      case step_kind::host_task: return into.host_task(name, scalar, source, writing(yoke::whole), all_rows);
      case step_kind::accumulate: {
        const scatter_cell scatter{digest, task.writes};
        if (task.takes_least)
          return into.for_each(name, cells, scalar, source, through(task.writes, lowering), scatter);
        if (task.writes.kind != pattern::shape::periodic) {
          return into.for_each(name, cells, scalar, source, through(task.writes, adding), scatter);
        }
        return into.for_each(name, cells, scalar, source, adding(yoke::periodic(task.writes.reach)), scatter);
      }
      case step_kind::reduce: break;
    }
    const auto total = into.reduce(name, cells, task.salt, std::plus<>{}, scalar, source, digest);
    scalars.push_back(total);
    return total;
  }
};

}  // namespace conformance
