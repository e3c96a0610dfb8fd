#pragma once

#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <numeric>
#include <vector>

#include "failing_new.hpp"

// Fails each allocation of a run in turn.
namespace out_of_memory {

using yoke::view;

struct smooth {
  std::size_t size;

  YOKE_HD void operator()(std::size_t i, view<const long> from, view<const long> weights, view<long> to) const {
    to[i] = from[i == 0 ? i : i - 1] + from[i + 1 == size ? i : i + 1] + weights[i];
  }
};

struct value_at {
  YOKE_HD long operator()(std::size_t i, view<const long> values) const { return values[i]; }
};

struct fold_back {
  YOKE_HD void operator()(std::size_t i, long total, view<const long> from, view<long> to,
                          yoke::accumulator<long> bins) const {
    to[i] = (from[i] + total) % 1000;
    bins.add(i % 4, to[i]);
  }
};

/// A stencil, a reduction, an accumulation, a loop and unsplit tasks that are small enough to be fused.
class program {
 public:
  yoke::graph graph;

  explicit program(std::size_t size) : size_(size), a_(size), b_(size), weights_(size) {
    using yoke::read;
    std::ranges::fill(weights_.write(), 3);
    graph.for_each("smooth", size, read(a_, yoke::halo(1)), read(weights_), yoke::overwrite(b_), smooth{size});
    const auto total = graph.reduce("total", size, 0L, std::plus<>{}, read(b_), value_at{});
    graph.for_each("fold", size, read(total), read(b_), yoke::overwrite(a_), yoke::accumulate(bins_), fold_back{});
    yoke::graph pass;
    for (int i = 0; i < 3; ++i) pass.host_task("count", yoke::update(count_), [](view<long> n) { ++n[0]; });
    graph.repeat("passes", 2, pass);
    restart();
  }

  /// A failed run leaves what it writes unspecified, or lost if a copy could not be made.
  void restart() {
    yoke::graph blank;
    for (const yoke::buffer<long>& each : {a_, b_, bins_, count_})
      blank.host_task("blank", yoke::overwrite(each), [](view<long> x) { std::ranges::fill(x, 0); });
    yoke::executor({yoke::host_device(1)}).run(blank);
  }

  void check_after(std::size_t epochs) const {
    std::vector<long> a(size_);
    std::vector<long> b(size_);
    std::vector<long> bins;
    for (std::size_t epoch = 0; epoch < epochs; ++epoch) {
      for (std::size_t i = 0; i < size_; ++i) b[i] = a[i == 0 ? i : i - 1] + a[i + 1 == size_ ? i : i + 1] + 3;
      const long total = std::reduce(b.begin(), b.end());
      bins.assign(4, 0);
      for (std::size_t i = 0; i < size_; ++i) bins[i % 4] += a[i] = (b[i] + total) % 1000;
    }
    REQUIRE(std::ranges::equal(a_.read(), a));
    REQUIRE(std::ranges::equal(bins_.read(), bins));
    REQUIRE(count_.read()[0] == static_cast<long>(6 * epochs));
  }

 private:
  std::size_t size_;
  yoke::buffer<long> a_;
  yoke::buffer<long> b_;
  yoke::buffer<long> weights_;  // Only read, so a failure must leave it as it is.
  yoke::buffer<long> bins_{4};
  yoke::buffer<long> count_{1};
};

struct trial {
  std::size_t size = 200;
  std::size_t epochs = 3;
  bool for_good = false;
};

/// `run(executor, graph, epochs)` makes the run that is to fail. Returns how many did.
template <class MakeExecutor, class Run>
std::size_t fail_each_allocation(const trial& plan, MakeExecutor make_executor, Run run) {
  std::size_t failures = 0;
  for (std::size_t number = 0;; ++number) {
    CAPTURE(number);
    auto executor = make_executor();
    program work(plan.size);
    bool threw = false;
    try {
      const failing_new::scope failing(number, plan.for_good);
      run(executor, work.graph, plan.epochs);
    } catch (const std::exception&) {
      threw = true;
    }
    const bool was_struck = failing_new::has_failed();
    REQUIRE((was_struck || !threw));
    if (!threw) work.check_after(plan.epochs);
    if (!was_struck) return failures;
    failures += threw ? 1 : 0;
    work.restart();
    executor.run(work.graph, 2);
    work.check_after(2);
  }
}

inline void run_now(yoke::executor& executor, const yoke::graph& graph, std::size_t epochs) {
  executor.run(graph, epochs);
}

}  // namespace out_of_memory
