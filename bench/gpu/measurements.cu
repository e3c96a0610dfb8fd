#include "measurements.hpp"

#include "by_hand.hpp"
#include "output.hpp"
#include "timing.hpp"

#include <yoke/cuda.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <ctime>
#include <functional>
#include <utility>

namespace yoke::bench {
namespace {

constexpr std::size_t settling_epochs = 30;
constexpr std::size_t timed_epochs = 20;
constexpr double giga = 1e9;
constexpr double micro = 1e-6;

struct saxpy {
  YOKE_HD void operator()(std::size_t i, view<const float> x, view<float> y) const { y[i] += 2 * x[i]; }
};

struct element {
  YOKE_HD float operator()(std::size_t i, view<const float> x) const { return x[i]; }
};

struct nothing {
  YOKE_HD void operator()(std::size_t /*i*/) const {}
};

/// Bound by arithmetic, so that a partition's speed follows its SMs. They all share one memory bus.
struct churn {
  static constexpr unsigned rounds = 2048;

  YOKE_HD static std::uint32_t mixed(std::size_t i) {
    auto bits = static_cast<std::uint32_t>(i);
    for (unsigned round = 0; round < rounds; ++round) bits = (bits ^ (bits >> 15)) * 0x2c1b3c6dU + round;
    return bits;
  }
  YOKE_HD void operator()(std::size_t i, view<std::uint32_t> out) const { out[i] = mixed(i); }
};

void require_sum(float found, std::size_t expected, const std::string& who) {
  constexpr double tolerance = 1e-4;
  if (std::abs(found / static_cast<double>(expected) - 1) <= tolerance) return;
  throw wrong_result(who + " found a sum of " + std::to_string(found) + " for " + std::to_string(expected));
}

double process_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

class gpu_bench {
 public:
  explicit gpu_bench(const gpu_trial& trial)
      : trial_(trial),
        gpu_(cuda_device(trial.ordinal)),
        n_(std::min(trial.array_mib << 20, std::bit_floor(select_gpu(trial.ordinal) / 6)) / sizeof(float)),
        array_bytes_(static_cast<double>(n_ * sizeof(float))),
        hand_(n_),
        ones_(std::vector<float>(n_, 1.0F)) {
    found_.gpu = gpu_.name();
  }

  gpu_findings measure_all() && {
    if (trial_.parts.contains("saxpy")) measure_saxpy();
    if (trial_.parts.contains("reduce")) measure_reduce();
    if (trial_.parts.contains("iterations")) measure_iterations();
    if (trial_.parts.contains("streaming")) measure_streaming();
    if (trial_.parts.contains("items")) measure_item_cost();
    if (trial_.parts.contains("partition")) measure_partition();
    if (trial_.parts.contains("host-costs")) found_.host_costs = measure_host_costs(trial_.repetitions, found_.skipped);
    return std::move(found_);
  }

 private:
  /// Seconds for one epoch of a settled graph, and for one call of `baseline`.
  struct timings {
    double epoch = 0;
    double busy = 0;  ///< The part of the epoch with a kernel running.
    double baseline = 0;
    std::size_t epochs_run = 0;
    report last;
  };

  /// The baseline waits for the GPU after each call, as an epoch does.
  timings race(executor& runner, graph& tasks, const std::function<void()>& baseline, std::size_t epochs) const {
    timings result;
    result.epochs_run = runner.run(tasks, settling_epochs).epochs();
    baseline();
    std::vector<double> busy;
    const auto with_yoke = [&] {
      result.last = runner.run(tasks, epochs);
      result.epochs_run += epochs;
      busy.push_back(result.last.devices().front().busy_seconds);
    };
    const auto without = [&] {
      for (std::size_t i = 0; i < epochs; ++i) baseline();
    };
    const auto seconds = time_in_turns({{with_yoke, {}, {}}, {without, {}, {}}}, trial_.repetitions);
    const auto count = static_cast<double>(epochs);
    result.epoch = median(seconds[0]) / count;
    result.baseline = median(seconds[1]) / count;
    result.busy = median(busy) / count;
    return result;
  }

  void add_rates(const std::string& what, double bytes, const timings& took, const std::string& against) {
    const double baseline = bytes / took.baseline / giga;
    found_.rows.push_back({what, "GB/s", bytes / took.epoch / giga, against, baseline, "ratio 0.97"});
    found_.rows.push_back({what + ", kernels alone", "GB/s", bytes / took.busy / giga, against, baseline, ""});
  }

  void measure_saxpy() {
    const buffer<float> y(n_);
    graph tasks;
    tasks.for_each("saxpy", n_, read(ones_), update(y), saxpy{});
    executor runner({gpu_});
    const timings took = race(runner, tasks, [&] { hand_.saxpy(); }, timed_epochs);
    const auto expected = static_cast<float>(2 * took.epochs_run);
    if (!std::ranges::all_of(y.read(), [&](float value) { return value == expected; }))
      throw wrong_result("saxpy is wrong");
    add_rates("saxpy", 3 * array_bytes_, took, "a plain kernel");
  }

  timings race_sum(const device& gpu, const std::function<void()>& baseline, std::size_t epochs) const {
    graph tasks;
    const auto sum = tasks.reduce("sum", n_, 0.0F, std::plus<>{}, read(ones_), element{});
    executor runner({gpu});
    timings took = race(runner, tasks, baseline, epochs);
    require_sum(sum.get(), n_, "yoke");
    return took;
  }

  void measure_reduce() {
    add_rates("reduce", array_bytes_,
              race_sum(gpu_, [&] { require_sum(hand_.sum(), n_, "CUB"); }, timed_epochs), "CUB");
  }

  /// From kernels that are shorter than their launch to ones that hide it.
  void measure_iterations() {
    constexpr std::size_t most_iterations = 1000;
    for (const bool with_cpu : {false, true}) {
      for (const std::size_t divisor : {1024U, 64U, 8U, 1U})
        measure_iterations(n_ / divisor, std::min(divisor * timed_epochs, most_iterations), with_cpu);
    }
  }

  /// The inner loop of a solver, in the three ways of calling. The baseline waits for the GPU only where yoke's caller
  /// does.
  void measure_iterations(std::size_t n, std::size_t iterations, bool with_cpu) {
    const buffer<float> x(std::vector<float>(n, 1.0F));
    const buffer<float> y(n);
    graph tasks;
    tasks.for_each("saxpy", n, read(x), update(y), saxpy{});
    const auto sum = tasks.reduce("sum", n, 0.0F, std::plus<>{}, read(y), element{});
    executor runner(with_cpu ? std::vector{gpu_, host_device()} : std::vector{gpu_});
    by_hand hand(n);
    std::size_t by_yoke = runner.run(tasks, settling_epochs).epochs();
    std::size_t by_cuda = 0;
    const auto check_sum = [&](std::size_t epochs) { require_sum(sum.get(), 2 * n * (by_yoke += epochs), "yoke"); };

    const std::string what =
        "saxpy and sum of " + std::to_string(n * sizeof(float) >> 10U) + " KiB, " + (with_cpu ? "with the CPU, " : "");
    const auto compare = [&](const std::string& call, bool reads_each_sum, const std::function<void()>& with_yoke) {
      const auto without = [&] {
        require_sum(hand.iterate(iterations, reads_each_sum), 2 * n * (by_cuda += iterations), "CUB");
      };
      const auto seconds = time_in_turns({{with_yoke, {}, {}}, {without, {}, {}}}, trial_.repetitions);
      const double each = static_cast<double>(iterations) * micro;
      found_.rows.push_back({what + call, "us", median(seconds[0]) / each, "a plain kernel and CUB",
                             median(seconds[1]) / each, "ratio 1"});
    };
    compare("run(g, n)", false, [&] { check_sum(runner.run(tasks, iterations).epochs()); });
    compare("run_until", true,
            [&] { runner.run_until(tasks, [&, left = iterations]() mutable { return check_sum(1), --left == 0; }); });
    compare("run(g) in a loop", true, [&] {
      for (std::size_t i = 0; i < iterations; ++i) check_sum(runner.run(tasks).epochs());
    });
  }

  /// Counts the bytes that crossed the link, since a part of the array may stay on the GPU.
  void measure_streaming() {
    constexpr std::size_t epochs = 2;
    const device cramped = cuda_device(trial_.ordinal, {.memory_bytes = n_ * sizeof(float) / 4});
    const timings took = race_sum(cramped, [&] { hand_.upload_x(); }, epochs);
    const double moved = static_cast<double>(took.last.devices().front().bytes_in) / epochs;
    found_.rows.push_back({"streaming 4x the budget", "GB/s", moved / took.epoch / giga, "one pinned copy",
                           array_bytes_ / took.baseline / giga, "ratio 0.90"});
  }

  void measure_item_cost() {
    constexpr std::size_t items = 2000;
    graph tasks;
    tasks.for_each("nothing", items, nothing{});
    executor runner({gpu_}, policies::dynamic_chunks{items});
    const timings took = race(runner, tasks, [&] { by_hand::launch_empty_kernels(items); }, 1);
    const double launch = took.baseline / items / micro;
    const auto per_item = [](double seconds, const report& run) {
      return seconds / static_cast<double>(run.devices().front().items) / micro;
    };
    found_.rows.push_back({"time per empty item", "us", per_item(took.epoch, took.last), "a bare launch", launch, ""});

    const double before = process_seconds();
    const report run = runner.run(tasks, timed_epochs);
    found_.rows.push_back(
        {"host time per item", "us", per_item(process_seconds() - before, run), "a bare launch", launch, "10 us"});
  }

  /// Millions of indices a second, once settled.
  double churn_rate(executor runner) const {
    const std::size_t n = n_ / 32;
    constexpr std::size_t epochs = 4;
    const buffer<std::uint32_t> out(n);
    graph tasks;
    tasks.for_each("churn", n, overwrite(out), churn{});
    runner.run(tasks, settling_epochs);
    const auto seconds = time_in_turns({{[&] { runner.run(tasks, epochs); }, {}, {}}}, trial_.repetitions);
    const auto values = out.read();
    for (std::size_t i = 0; i < n; i += 4099) {
      if (values[i] != churn::mixed(i))
        throw wrong_result("the partitioned loop is wrong at index " + std::to_string(i));
    }
    return static_cast<double>(n * epochs) / median(seconds[0]) * micro;
  }

  void measure_partition() {
    int sms = 0;
    if (cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, trial_.ordinal) != cudaSuccess) {
      throw error("cannot count the SMs of " + gpu_.name());
    }
    const unsigned unit = std::bit_floor(static_cast<unsigned>(sms) / 7);
    std::vector<device> parts;
    try {
      parts = partition(gpu_, {4 * unit, 2 * unit, unit});
    } catch (const error& refusal) {
      found_.skipped.emplace_back(refusal.what());
      return;
    }
    double solo_rates = 0;
    for (const device& part : parts) solo_rates += churn_rate(executor({part}));
    const double even = churn_rate(executor(parts, policies::even{}));
    const double balanced = churn_rate(executor(parts));
    const std::string what = "parts of " + std::to_string(4 * unit) + ", " + std::to_string(2 * unit) + " and " +
                             std::to_string(unit) + " SMs";
    found_.rows.push_back({what, "M/s", balanced, "the even split", even, ""});
    found_.rows.push_back({what, "M/s", balanced, "the sum of solo rates", solo_rates, ""});
  }

  gpu_trial trial_;
  device gpu_;
  std::size_t n_;
  double array_bytes_;
  by_hand hand_;
  buffer<float> ones_;
  gpu_findings found_;
};

}  // namespace

gpu_findings measure_gpu(const gpu_trial& trial) {
  detail::gpu_discovery discovered = detail::find_gpus();
  if (discovered.usable.empty()) return {.skipped = std::move(discovered.notes)};
  return gpu_bench(trial).measure_all();
}

}  // namespace yoke::bench
