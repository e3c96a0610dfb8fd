// Conjugate gradients as real device code on timed GPUs. It prints the table of docs/replay.md.
#pragma once

#include <yoke/cuda.hpp>
#include <yoke/detail/runtime/graph_simulation.hpp>
#include <yoke/simulator.hpp>

#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iostream>
#include <vector>

#include "cuda_double/runtime/machine.hpp"
#include "virtual_time.hpp"

namespace solver_test {

using std::size_t;
using input = yoke::view<const double>;
using output = yoke::view<double>;

struct product {
  YOKE_HD double operator()(size_t i, input a, input b) const { return a[i] * b[i]; }
};

struct turn {
  YOKE_HD void operator()(size_t i, double norm, double old, input r, output p) const {
    p[i] = r[i] + norm / old * p[i];
  }
};

struct laplacian {
  YOKE_HD void operator()(size_t i, input p, output q) const {
    q[i] = 2 * p[i] - (i > 0 ? p[i - 1] : 0) - (i + 1 < p.rows() ? p[i + 1] : 0);
  }
};

struct descend {
  YOKE_HD void operator()(size_t i, double norm, double curvature, input p, input q, output x, output r) const {
    x[i] += norm / curvature * p[i];
    r[i] -= norm / curvature * q[i];
  }
};

struct keep {
  YOKE_HD void operator()(double value, output kept) const { kept[0] = value; }
};

struct conjugate_gradients {
  static constexpr size_t size = 512;

  yoke::buffer<double> r{size};
  yoke::buffer<double> x{size};
  yoke::graph graph;
  yoke::scalar<double> norm = graph.reduce("norm", size, 0.0, std::plus<>{}, yoke::read(r), yoke::read(r), product{});

  conjugate_gradients() {
    using yoke::read, yoke::update;
    for (size_t i = 0; i < size; ++i) r.write()[i] = static_cast<double>(i * i % 17);
    const yoke::buffer<double> p(size);
    const yoke::buffer<double> q(size);
    const yoke::scalar old(1.0);
    graph.for_each("turn", size, read(norm), read(old), read(r), update(p), turn{});
    graph.for_each("apply", size, read(p, yoke::halo(1)), yoke::overwrite(q), laplacian{});
    const auto curvature = graph.reduce("curvature", size, 0.0, std::plus<>{}, read(p), read(q), product{});
    graph.for_each("descend", size, read(norm), read(curvature), read(p), read(q), update(x), update(r), descend{});
    graph.scalar_task("keep", read(norm), yoke::overwrite(old), keep{});
  }
};

constexpr size_t settling = 40;
constexpr size_t settled = 100;

// Roughly what they make a kernel take.
constexpr double for_100_us = 2e-9;
constexpr double for_no_time = 0;

struct measured {
  cuda_double::profile cost;
  std::vector<double> solution;
};

template <class Policy, class Run>
measured measure(size_t gpus, const Policy& policy, Run run, double seconds_per_instruction = for_100_us) {
  const cuda_double::machine host({.gpus = std::vector<cuda_double::gpu_spec>(gpus),
                                   .seconds_per_instruction = seconds_per_instruction,
                                   .clock = &cuda_double::virtual_time()});
  conjugate_gradients solver;
  yoke::executor executor(yoke::cuda_devices(), policy);
  run(executor, solver, settling);
  cudaProfilerStart();
  run(executor, solver, settled);
  cudaProfilerStop();
  return {host.profiled(), {solver.x.read().begin(), solver.x.read().end()}};
}

const auto all_at_once = [](auto& runner, const conjugate_gradients& solver, size_t epochs) {
  runner.run(solver.graph, epochs);
};

const auto reading_the_norm = [](auto& runner, const conjugate_gradients& solver, size_t epochs) {
  runner.run_until(solver.graph, [&] { return solver.norm.get() < 0 || --epochs == 0; });
};

double each_epoch(auto total) { return static_cast<double>(total) / settled; }

TEST_SUITE("solver") {
  TEST_CASE("an iteration takes at most 10 calls on one GPU and 45 on two, and waits for the host only if that looks") {
    const measured dynamic = measure(1, yoke::policies::adaptive{{.replay = false}}, all_at_once);
    std::cout << "Without replay, on 1: " << each_epoch(dynamic.cost.total_calls()) << " calls, "
              << each_epoch(dynamic.cost.elapsed.round_trips) << " round trips\n";
    for (const size_t gpus : {1U, 2U}) {
      CAPTURE(gpus);
      const measured queued = measure(gpus, yoke::policies::even{}, all_at_once);
      const measured looked_at = measure(gpus, yoke::policies::even{}, reading_the_norm);
      for (const measured* each : {&queued, &looked_at}) {
        std::cout << (each == &queued ? "run(graph, n), on " : "run_until, on ") << gpus << ": "
                  << each_epoch(each->cost.total_calls()) << " calls, " << each_epoch(each->cost.elapsed.round_trips)
                  << " round trips\n";
        CHECK(each->solution == dynamic.solution);
      }
      CHECK(each_epoch(queued.cost.total_calls()) <= (gpus == 1 ? 10 : 45));
      CHECK(each_epoch(queued.cost.elapsed.round_trips) <= 0.1);  // One for each window.
      CHECK(each_epoch(looked_at.cost.elapsed.round_trips) <= 1);
    }
  }

  TEST_CASE("short kernels go as one graph, and long ones do not") {
    measured brief = measure(1, yoke::policies::even{}, all_at_once, for_no_time);
    measured lengthy = measure(1, yoke::policies::even{}, all_at_once);
    std::cout << "Short kernels, on 1: " << each_epoch(brief.cost.total_calls()) << " calls\n";
    CHECK(each_epoch(brief.cost.total_calls()) < 3);
    CHECK((brief.cost.calls["cudaGraphInstantiateWithFlags"] <= 1 && lengthy.cost.calls["cudaGraphLaunch"] == 0));
    CHECK(brief.solution == lengthy.solution);
  }

  TEST_CASE("the simulator counts the same calls") {
    for (const size_t gpus : {1U, 2U, 3U}) {
      CAPTURE(gpus);
      auto real = measure(gpus, yoke::policies::even{}, reading_the_norm, for_no_time).cost.calls;
      yoke::simulator host({.gpus = std::vector<yoke::simulated_gpu>(gpus), .peer_gb_s = 25}, yoke::policies::even{});
      const conjugate_gradients solver;
      reading_the_norm(host, solver, settling);
      yoke::detail::cuda_call_counts& model = yoke::detail::handles::state(host)->calls() = {};
      reading_the_norm(host, solver, settled);
      CHECK(model.launches == real["cudaLaunchKernel"]);
      CHECK(model.graph_launches == real["cudaGraphLaunch"]);
      CHECK(model.copies == real["cudaMemcpyAsync"]);
      CHECK(model.event_records == real["cudaEventRecord"]);
      CHECK(model.event_waits == real["cudaStreamWaitEvent"]);
    }
  }
}

}  // namespace solver_test
