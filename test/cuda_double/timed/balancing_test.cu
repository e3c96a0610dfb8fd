// yoke's CUDA back end and dispatcher on timed GPUs. The cases print the tables of docs/timed-mode.md.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "solver_cases.cuh"
#include "timed_run.hpp"

using namespace cuda_double::scale_model;

namespace {

/// Fixed shares learn nothing, so their epochs are alike once they are replayed.
constexpr epoch_counts fixed_share_epochs{.settling = 10, .settled = 4};

struct even_without_replay : yoke::policies::even {
  [[nodiscard]] static yoke::policy_rules rules(std::size_t devices) {
    yoke::policy_rules parts = even::rules(devices);
    parts.replay = false;
    return parts;
  }
};

std::string ratio_of(const std::vector<double>& speeds) {
  std::ostringstream text;
  for (const double speed : speeds) text << (text.tellp() > 0 ? ":" : "") << speed;
  return text.str();
}

/// Over kernels of each length, and data from each origin.
template <class Check>
void for_each_setting(const workload& work, const std::vector<double>& speeds, const std::vector<double>& kernels,
                      Check check) {
  INFO(std::string(work.name), " at ", ratio_of(speeds));
  for (const double kernel_seconds : kernels) {
    for (const origin data : {origin::host, origin::gpus}) {
      CAPTURE(kernel_seconds);
      CAPTURE(data);
      check(setting{work, speeds, kernel_seconds, data});
    }
  }
}

/// The least and the greatest of some ratios.
class spread {
 public:
  void add(double ratio) { ratios_.push_back(ratio); }

  [[nodiscard]] std::string text() const {
    std::ostringstream out;
    out << std::fixed << std::setprecision(3) << std::ranges::min(ratios_) << " to " << std::ranges::max(ratios_);
    return out.str();
  }

 private:
  std::vector<double> ratios_;
};

void print_row(const std::vector<std::string>& cells) {
  for (const std::string& cell : cells) std::cout << "| " << cell << ' ';
  std::cout << "|\n";
}

}  // namespace

TEST_CASE("a settled epoch keeps to its budget of calls and round trips" * doctest::test_suite("calls")) {
  // On one GPU, and on two. A chunk costs two calls besides its launch.
  using budget = std::array<std::size_t, 2>;
  constexpr std::array budgets{budget{11, 28}, budget{9, 27}, budget{22, 66}, budget{8, 22}};
  constexpr epoch_counts epochs{.settling = 100, .settled = 100};
  constexpr double kernel_seconds = 100e-6;
  for (std::size_t which = 0; which < workloads.size(); ++which) {
    for (const std::size_t gpus : {1U, 2U}) {
      const setting given{workloads[which], std::vector(gpus, 1.0), kernel_seconds};
      INFO(std::string(given.work.name), " on ", gpus);
      const cuda_double::profile settled = run_timed(given, yoke::policies::adaptive{}, epochs).settled;
      std::cout << given.work.name << ", " << gpus << (gpus == 1 ? " GPU. " : " GPUs. ") << settled << '\n';
      CHECK(settled.total_calls() <= budgets[which][gpus - 1] * epochs.settled);
      CHECK(settled.elapsed.round_trips <= static_cast<std::int64_t>(epochs.settled));
    }
  }
}

TEST_CASE("the simulator charges for the calls that the CUDA back end makes" * doctest::test_suite("calls")) {
  constexpr double kernel_seconds = 100e-6;
  // A wait is left out when its event has passed, so the two must first have learnt alike when to issue work.
  constexpr epoch_counts epochs{.settling = 30, .settled = 40};
  const auto compare = [&](const setting& given, auto policy) {
    const timed_run real = run_timed(given, policy, epochs);
    const simulated_run model = run_simulated(given, policy, epochs);
    auto calls = real.settled.calls;
    CHECK(model.calls.launches == calls["cudaLaunchKernel"]);
    CHECK(model.calls.copies == calls["cudaMemcpyAsync"]);
    CHECK(model.calls.fills == calls["cudaMemsetAsync"]);
    CHECK(model.calls.event_records == calls["cudaEventRecord"]);
    CHECK(model.calls.event_waits == calls["cudaStreamWaitEvent"]);
    CHECK(model.settled_seconds == doctest::Approx(real.settled_seconds).scale(0).epsilon(0.05));
  };
  for (const workload& work : workloads) {
    for (const std::vector<double>& speeds : {std::vector{1.0}, {1.0, 1.0}, {1.0, 1.0, 1.0}}) {
      INFO(std::string(work.name), " at ", ratio_of(speeds));
      compare({work, speeds, kernel_seconds}, even_without_replay{});
      compare({work, speeds, kernel_seconds}, yoke::policies::even{});
      compare({work, speeds, kernel_seconds, origin::host, calling::all_at_once}, yoke::policies::even{});
    }
  }
}

TEST_CASE("a GPU behind a narrow link gets its rows while another replays" * doctest::test_suite("calls")) {
  constexpr double kernel_seconds = 3e-3;
  cuda_double::machine_spec spec = machine_for({1, 3}, kernel_seconds);
  spec.link_bytes_per_second = elements * sizeof(float) / kernel_seconds;
  spec.gpus[1].link_speed = 1.0 / 40;
  const cuda_double::machine host(spec);
  yoke::graph graph;
  graph.for_chunks("scan", elements, yoke::read(make_buffer(origin::host)), kernel{elements});
  yoke::executor executor(yoke::cuda_devices());

  std::vector<double> ends;
  const yoke::report report = executor.run_until(graph, [&] {
    ends.push_back(cuda_double::virtual_time().now().seconds);
    return ends.size() == 60;
  });
  CHECK(report.replayed_epochs() > 50);
  CHECK(report.devices()[1].share == doctest::Approx(0.75).epsilon(0.03));
  for (std::size_t epoch = 2; epoch < ends.size(); ++epoch) CHECK(ends[epoch] - ends[epoch - 1] < 1.5 * kernel_seconds);
}

TEST_CASE("on equal GPUs, the default policy is within 2% of the even split" * doctest::test_suite("equal")) {
  constexpr double tolerance = 1.02;
  constexpr epoch_counts epochs{.settling = 40, .settled = 80};

  print_row({"Time over the even split's", "GPUs", "Settled", "From the second epoch"});
  for (const workload& work : workloads) {
    for (const std::size_t gpus : {2U, 3U, 4U}) {
      spread settled;
      spread after_first;
      for_each_setting(work, std::vector(gpus, 1.0), {0.6e-3, 0.8e-3, 1e-3, 1.3e-3, 1.6e-3}, [&](const setting& given) {
        const timed_run even = run_timed(given, yoke::policies::even{}, epochs);
        const timed_run adaptive = run_timed(given, yoke::policies::adaptive{}, epochs);
        settled.add(adaptive.settled_seconds / even.settled_seconds);
        after_first.add(adaptive.seconds_after_first / even.seconds_after_first);
        CHECK(adaptive.settled_seconds / even.settled_seconds <= tolerance);
        // With data that starts on the GPUs, the epochs before it settles can cost more than the tolerance.
        if (given.data == origin::host) CHECK(adaptive.seconds_after_first / even.seconds_after_first <= tolerance);
        for (const yoke::device_report& device : adaptive.devices) CHECK(device.streams == 1);
      });
      print_row({work.name, std::to_string(gpus), settled.text(), after_first.text()});
    }
  }
}

TEST_CASE("on unequal GPUs, the default policy finds their ratio" * doctest::test_suite("unequal")) {
  constexpr double share_tolerance = 0.02;
  constexpr double time_tolerance = 1.03;
  constexpr epoch_counts epochs{.settling = 150, .settled = 50};

  print_row(
      {"Time", "Speeds", "Settled, over the true ratio's", "Settled, over the even split's", "From the second epoch"});
  for (const workload& work : workloads) {
    for (const std::vector<double>& speeds : {std::vector{2.0, 1.0}, {1.0, 1.3}, {4.0, 2.0, 1.0}}) {
      spread over_informed;
      spread over_even;
      spread after_first;
      for_each_setting(work, speeds, {0.6e-3, 1.6e-3}, [&](const setting& given) {
        const double even = run_timed(given, yoke::policies::even{}, fixed_share_epochs).settled_seconds;
        const double informed =
            run_timed(given, yoke::policies::static_weighted{speeds}, fixed_share_epochs).settled_seconds;
        const timed_run adaptive = run_timed(given, yoke::policies::adaptive{}, epochs);
        over_informed.add(adaptive.settled_seconds / informed);
        over_even.add(adaptive.settled_seconds / even);
        after_first.add(adaptive.seconds_after_first / even);
        CHECK(adaptive.settled_seconds / informed <= time_tolerance);
        const double total_speed = std::accumulate(speeds.begin(), speeds.end(), 0.0);
        for (std::size_t gpu = 0; gpu < speeds.size(); ++gpu)
          CHECK(std::abs(adaptive.devices[gpu].share - speeds[gpu] / total_speed) <= share_tolerance);
      });
      print_row({work.name, ratio_of(speeds), over_informed.text(), over_even.text(), after_first.text()});
    }
  }
}
