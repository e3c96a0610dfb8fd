#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "chunk_bodies.hpp"
#include "platform.hpp"
#include "typed_program.hpp"

// Random graphs over floats with NaN and infinities, and over narrow integers, whose runs are stopped at random.
namespace conformance {

/// Asks for a stop when an index of a step is reached in an epoch.
struct tripwire {
  std::stop_source stop;
  std::optional<stop_point> at;
  std::size_t epoch = 0;  ///< Of the run.

  void pass(std::size_t step, yoke::range indices, bool in_body) {
    if (at && at->epoch == epoch && at->step == step && at->in_body == in_body && indices.begin <= at->index &&
        at->index < indices.end)
      stop.request_stop();
  }
};

inline tripwire wire;

/// Counts an index's executions, and on a CPU may ask for a stop in the middle of its item.
YOKE_HD inline void mark([[maybe_unused]] std::size_t step, std::size_t i, output marks) {
  ++marks[i];
#ifndef __CUDACC__
  wire.pass(step, {i, i + 1}, true);
#endif
}

template <class T>
struct spread_and_count {
  std::size_t step = 0;
  std::size_t keeps_target = 0;

  YOKE_HD void operator()(std::size_t i, yoke::view<const T> source, yoke::view<T> target, yoke::accumulator<T> bins,
                          output marks) const {
    target[i] =
        blend(keeps_target != 0 ? target[i] : T{}, source[i == 0 ? 0 : i - 1], source[within(i + 1, source.rows())]);
    bins.add(mix(i + step) % bins.rows(), source[i]);
    mark(step, i, marks);
  }
};

template <class T>
struct marked_element {
  std::size_t step = 0;

  YOKE_HD T operator()(std::size_t i, yoke::view<const T> source, output marks) const {
    mark(step, i, marks);
    return source[i];
  }
};

struct chosen_op {
  typed_step::form kind = typed_step::form::sum;

  template <class T>
  YOKE_HD T operator()(const T& a, const T& b) const {
    if (kind == typed_step::form::sum) return static_cast<T>(a + b);
    return kind == typed_step::form::maximum ? yoke::maximum{}(a, b) : yoke::minimum{}(a, b);
  }
};

template <class T>
class typed_trial {
 public:
  explicit typed_trial(const typed_program<T>& plan) : plan_(&plan), serial_(plan), bins_(plan.bins) {
    for (const std::vector<T>& contents : plan.grids) grids_.emplace_back(contents);
    for (const typed_step& next : plan.steps) add(next);
  }

  /// Returns whether an epoch had partly run.
  bool run(yoke::executor& executor, const typed_run& planned) {
    wire = {{}, planned.stop};
    const yoke::report report =
        executor.run_until(graph_, [&] { return ++wire.epoch == planned.epochs; }, wire.stop.get_token());
    const std::size_t epochs = report.epochs();
    REQUIRE((epochs == planned.epochs || (report.stopped() && planned.stop && epochs >= planned.stop->epoch)));
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) serial_.run([](auto... /*index*/) { return true; });

    std::vector<words> extra;  // Executions beyond the whole epochs.
    for (const auto& each : marks_) {
      const std::span<word> counts = each.write();
      extra.push_back(tabulate(counts.size(), [&](std::size_t i) { return std::exchange(counts[i], 0) - epochs; }));
      REQUIRE(std::ranges::max(extra.back()) <= (report.stopped() ? 1 : 0));
    }
    const std::vector<T> before = serial_.totals;
    CHECK(serial_.run([&](std::size_t step, std::size_t i) { return extra[step][i] == 1; }));

    for (std::size_t i = 0; i < grids_.size(); ++i)
      CHECK(first_difference<T>(grids_[i].read(), serial_.grids[i]) == "");
    CHECK(first_difference<T>(bins_.read(), serial_.bins) == "");
    for (std::size_t i = 0; i < totals_.size(); ++i) {
      // The stop may have come between a reduction's last index and its join.
      if (is_same_number(totals_[i].get(), before[i])) serial_.totals[i] = before[i];
      CHECK_MESSAGE(is_same_number(totals_[i].get(), serial_.totals[i]), "reduction ", i);
    }
    return std::ranges::any_of(extra, [](const words& step) { return std::ranges::max(step) > 0; });
  }

 private:
  void add(const typed_step& next) {
    const std::size_t step = marks_.size();
    const std::size_t rows = plan_->rows;
    const std::string name = "step " + std::to_string(step);
    const auto marks = yoke::update(marks_.emplace_back(rows));
    const auto& source = grids_[next.source];
    const auto& target = grids_[next.target];
    // A kernel cannot ask for a stop, so this does while the step's items are in flight.
    graph_.for_chunks("trip", rows, yoke::read(source),
                      observer{[step](const chunk_facts& chunk) { wire.pass(step, chunk.indices, false); }});
    if (next.kind == typed_step::form::spread) {
      graph_.for_each(name, rows, yoke::read(source, yoke::halo(1)),
                      next.keeps_target ? yoke::update(target) : yoke::overwrite(target),
                      next.keeps_bins ? yoke::accumulate_into(bins_) : yoke::accumulate(bins_), marks,
                      spread_and_count<T>{step, next.keeps_target ? 1U : 0U});
    } else {
      totals_.push_back(
          graph_.reduce(name, rows, T{1}, chosen_op{next.kind}, yoke::read(source), marks, marked_element<T>{step}));
    }
  }

  const typed_program<T>* plan_;
  typed_serial_run<T> serial_;
  std::deque<yoke::buffer<T>> grids_;
  yoke::buffer<T> bins_;
  std::deque<yoke::buffer<word>> marks_;  // By step.
  std::deque<yoke::scalar<T>> totals_;
  yoke::graph graph_;
};

/// Returns how many epochs were cut short.
template <class T>
std::size_t check_typed_program(std::uint64_t seed) {
  const typed_program<T> plan(seed);
  std::size_t partial_epochs = 0;
  for (const platform& each : platforms()) {
    INFO(each.name, ", YOKE_TEST_SEEDS=", seed, ":1");
    const rig opened = each.open(plan.devices, seed);
    typed_trial<T> trial(plan);
    yoke::executor executor =
        seed % 2 == 0 ? yoke::executor(opened.devices, always_replay{}) : yoke::executor(opened.devices);
    for (const typed_run& run : plan.runs) partial_epochs += trial.run(executor, run) ? 1 : 0;
  }
  return partial_epochs;
}

TEST_CASE("random graphs with NaN, infinities, narrow types and stops equal the serial result of what ran") {
  const yoke::range chosen = seeds();
  std::size_t partial_epochs = 0;
  for (std::size_t seed = chosen.begin; seed < chosen.end; ++seed) {
    switch (seed % 4) {
      case 0: partial_epochs += check_typed_program<std::int8_t>(seed); break;
      case 1: partial_epochs += check_typed_program<std::uint16_t>(seed); break;
      default: partial_epochs += check_typed_program<float>(seed);
    }
  }
  if (chosen.size() >= 20) CHECK(partial_epochs > 0);
}

}  // namespace conformance
