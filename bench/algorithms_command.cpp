#include <tbb/blocked_range.h>
#include <tbb/parallel_reduce.h>
#include <tbb/parallel_scan.h>
#include <tbb/parallel_sort.h>
#include <nlohmann/json.hpp>
#include <yoke/algorithm.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "commands.hpp"
#include "contest.hpp"
#include "output.hpp"
#include "threads.hpp"
#include "workloads/random.hpp"

namespace yoke::bench {
namespace {

using number = std::uint32_t;
using part = tbb::blocked_range<std::size_t>;

/// The contest, and a row for each job that it has judged.
struct scoreboard {
  contest judge;
  json findings = json::array();

  template <class T>
  void compare(const std::string& name, const std::string& peer, const contenders& job, std::vector<T>& result) {
    std::ranges::fill(result, T{});  // An earlier job's result may be this one's too.
    const contest_result found = judge.compare(name, job, result, job.reset ? 1 : 10);
    findings.push_back({{"algorithm", name},
                        {"against", peer},
                        {"yoke_seconds", found.yoke_seconds},
                        {"tbb_seconds", found.tbb_seconds},
                        {"ratio", found.ratio}});
  }

  template <class Loop>
  void compare_loop(const std::string& name, graph with_yoke, std::vector<number>& result, const Loop& loop) {
    compare(name, "parallel_for", loop_contenders(std::move(with_yoke), result.size(), loop), result);
  }
};

template <class T>
std::vector<T> random_values(std::size_t count, std::uint64_t bound) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<T>(random_bits(i) % bound);
  return values;
}

void compare_loops(scoreboard& both, const std::vector<number>& input) {
  std::vector<number> output(input.size());
  const number* const in = input.data();
  number* const out = output.data();

  graph filling;
  yoke::fill(filling, borrow(output), input[0]);
  both.compare_loop("fill", std::move(filling), output,
                    [=](std::size_t begin, std::size_t end) { std::fill(out + begin, out + end, number{in[0]}); });

  graph copying;
  yoke::copy(copying, borrow(input), borrow(output));
  both.compare_loop("copy", std::move(copying), output,
                    [=](std::size_t begin, std::size_t end) { std::copy(in + begin, in + end, out + begin); });

  const auto affine = [](number x) { return 3 * x + 1; };
  graph transforming;
  yoke::transform(transforming, borrow(input), borrow(output), affine);
  both.compare_loop("transform", std::move(transforming), output, [=](std::size_t begin, std::size_t end) {
    std::transform(in + begin, in + end, out + begin, affine);
  });
}

template <class T>
void compare_transform_reduce(scoreboard& both, const std::string& name, const std::vector<T>& input) {
  const auto square = [](T x) { return x * x; };
  const auto add_up = [&](const part& p, T sum) {
    for (std::size_t i = p.begin(); i < p.end(); ++i) sum += square(input[i]);
    return sum;
  };
  const part all(0, input.size());
  std::vector<T> total(1);
  contenders job{.with_tbb = [&] { total[0] = tbb::parallel_reduce(all, T{}, add_up, std::plus{}); },
                 .serial = [&] { total[0] = add_up(all, T{}); }};
  const scalar<T> sum = yoke::transform_reduce(job.with_yoke, borrow(input), T{}, std::plus{}, square);
  job.with_yoke.host_task("keep", read(sum), [&](T value) { total[0] = value; });
  both.compare(name, "parallel_reduce", job, total);
}

template <bool Inclusive, class T>
void compare_scan(scoreboard& both, const std::string& name, const std::vector<T>& input) {
  std::vector<T> output(input.size());
  const auto scan = [in = input.data(), out = output.data()](const part& p, T sum, bool is_final) {
    if (!is_final) return std::accumulate(in + p.begin(), in + p.end(), sum);
    for (std::size_t i = p.begin(), end = p.end(); i < end; ++i) {
      const T next = sum + in[i];
      out[i] = Inclusive ? next : sum;
      sum = next;
    }
    return sum;
  };
  const part all(0, input.size());
  contenders job{.with_tbb = [&] { tbb::parallel_scan(all, T{}, scan, std::plus{}); },
                 .serial = [&] { scan(all, T{}, true); }};
  if constexpr (Inclusive) {
    yoke::inclusive_scan(job.with_yoke, borrow(input), borrow(output));
  } else {
    yoke::exclusive_scan(job.with_yoke, borrow(input), borrow(output), T{});
  }
  both.compare(name, "parallel_scan", job, output);
}

void compare_sort(scoreboard& both, const std::string& name, const std::vector<number>& input) {
  std::vector<number> keys(input.size());
  contenders job{.with_tbb = [&] { tbb::parallel_sort(keys.begin(), keys.end()); },
                 .serial = [&] { std::ranges::sort(keys); },
                 .reset = [&] { std::ranges::copy(input, keys.begin()); }};
  yoke::sort(job.with_yoke, borrow(keys));
  both.compare(name, "parallel_sort", job, keys);
}

void compare_all(scoreboard& both, const algorithms_options& options) {
  constexpr std::uint64_t any_number = std::uint64_t{1} << 32U;
  const auto integers = random_values<number>(options.elements, any_number);
  const auto reals = random_values<double>(options.elements, 1000);  // Whole, so that sums are exact in any order.
  compare_loops(both, integers);
  compare_transform_reduce(both, "transform_reduce", integers);
  compare_transform_reduce(both, "transform_reduce, doubles", reals);
  compare_scan<true>(both, "inclusive_scan", integers);
  compare_scan<true>(both, "inclusive_scan, doubles", reals);
  compare_scan<false>(both, "exclusive_scan", integers);

  auto keys = random_values<number>(options.keys, any_number);
  compare_sort(both, "sort", keys);
  compare_sort(both, "sort, 16 distinct keys", random_values<number>(options.keys, 16));
  std::ranges::sort(keys);
  compare_sort(both, "sort, already sorted", keys);
}

}  // namespace

void run_algorithms(const algorithms_options& options) {
  const std::size_t threads = chosen_threads(options.threads);
  scoreboard both{{threads, options.repetitions}};
  compare_all(both, options);

  if (options.json) {
    print_json({{"measured_on", "CPU"},
                {"threads", threads},
                {"elements", options.elements},
                {"keys", options.keys},
                {"repetitions", options.repetitions},
                {"algorithms", both.findings}});
    return;
  }
  table rows({"algorithm", "against", "yoke ms", "oneTBB ms", "yoke / oneTBB"});
  for (const json& row : both.findings) {
    const auto figure = [&](const char* key, double scale) { return fixed(row[key].get<double>() * scale, 3); };
    rows.add_row({row["algorithm"], row["against"], figure("yoke_seconds", 1e3), figure("tbb_seconds", 1e3),
                  figure("ratio", 1)});
  }
  std::cout << "CPU, " << threads << " threads: " << options.elements << " elements, and " << options.keys
            << " keys to sort; 32-bit integers unless stated.\nMedians of " << options.repetitions
            << " repetitions taken in turns. Both sides equal the serial result.\n\n"
            << rows;
}

}  // namespace yoke::bench
