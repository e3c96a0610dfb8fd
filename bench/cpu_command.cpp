#include <tbb/blocked_range.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#include <nlohmann/json.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "commands.hpp"
#include "output.hpp"
#include "threads.hpp"
#include "timing.hpp"
#include "workloads/check.hpp"
#include "workloads/escape_time.hpp"

namespace yoke::bench {
namespace {

struct comparison {
  std::string loop;
  double yoke_seconds = 0;
  double tbb_seconds = 0;
  double ratio = 0;
  std::size_t bytes_copied = 0;
};

/// Runs one loop both ways, on the same memory and with the same number of threads.
class contest {
 public:
  contest(std::size_t threads, std::size_t repetitions)
      : runner_({host_device(threads)}), arena_(static_cast<int>(threads)), repetitions_(repetitions) {}

  /// `tasks` and `loop(begin, end)` over `size` indices do the same work, which changes `data`.
  template <class T, class Loop>
  comparison compare(const std::string& name, graph& tasks, std::size_t size, const Loop& loop, std::vector<T>& data,
                     std::size_t calls) {
    comparison result{name};
    const timed_step with_yoke{.body = [&] {
      const report run = runner_.run(tasks);
      for (const device_report& device : run.devices()) result.bytes_copied += device.bytes_in + device.bytes_out;
    }};
    const timed_step with_tbb{.body = [&] {
      using part = tbb::blocked_range<std::size_t>;
      arena_.execute([&] { tbb::parallel_for(part(0, size), [&](const part& p) { loop(p.begin(), p.end()); }); });
    }};

    const std::vector<T> start = data;
    loop(0, size);
    const std::vector<T> serial = data;
    for (const auto& [who, step] : {std::pair("yoke's ", with_yoke), std::pair("oneTBB's ", with_tbb)}) {
      std::ranges::copy(start, data.begin());
      step.body();
      require_equal(who + name, data, serial);
    }

    const auto seconds = time_in_turns({with_yoke, with_tbb}, repetitions_, calls);
    std::vector<double> ratios(repetitions_);
    for (std::size_t i = 0; i < repetitions_; ++i) ratios[i] = seconds[0][i] / seconds[1][i];
    result.yoke_seconds = median(seconds[0]);
    result.tbb_seconds = median(seconds[1]);
    result.ratio = median(ratios);
    return result;
  }

 private:
  executor runner_;
  tbb::task_arena arena_;
  std::size_t repetitions_;
};

struct saxpy {
  float a;

  void operator()(std::size_t i, view<const float> x, view<float> y) const { y[i] += a * x[i]; }
};

comparison compare_saxpy(contest& both, std::size_t size) {
  constexpr float a = 2.5F;
  std::vector<float> x(size);
  std::vector<float> y(size, 1);
  for (std::size_t i = 0; i < size; ++i) x[i] = static_cast<float>(i % 1021 + 1);

  graph tasks;
  tasks.for_each("saxpy", size, read(borrow(std::as_const(x))), update(borrow(y)), saxpy{a});
  const auto loop = [in = x.data(), out = y.data()](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) out[i] += a * in[i];
  };
  return both.compare("saxpy", tasks, size, loop, y, 10);
}

comparison compare_mandelbrot(contest& both, std::size_t side) {
  std::vector<std::uint32_t> picture(side * side);
  graph tasks;
  tasks.for_each("mandelbrot", shape{side, side}, overwrite(borrow(picture, side)), mandelbrot::shade{});
  const auto loop = [&](std::size_t begin, std::size_t end) {
    mandelbrot::shade_rows(begin, end, picture.data(), side);
  };
  return both.compare("mandelbrot", tasks, side, loop, picture, 4);
}

}  // namespace

void run_cpu(const cpu_options& options) {
  const std::size_t threads = chosen_threads(options.threads);
  contest both(threads, options.repetitions);

  json loops = json::array();
  table rows({"loop", "yoke ms", "oneTBB ms", "yoke / oneTBB", "bytes copied"});
  for (const comparison& result : {compare_saxpy(both, options.elements), compare_mandelbrot(both, options.side)}) {
    loops.push_back({{"loop", result.loop},
                     {"yoke_seconds", result.yoke_seconds},
                     {"tbb_seconds", result.tbb_seconds},
                     {"ratio", result.ratio},
                     {"bytes_copied", result.bytes_copied}});
    rows.add_row({result.loop, fixed(result.yoke_seconds * 1e3, 3), fixed(result.tbb_seconds * 1e3, 3),
                  fixed(result.ratio, 3), std::to_string(result.bytes_copied)});
  }
  if (options.json) {
    print_json({{"measured_on", "CPU"},
                {"threads", threads},
                {"elements", options.elements},
                {"side", options.side},
                {"repetitions", options.repetitions},
                {"loops", loops}});
    return;
  }
  std::cout << "CPU, " << threads << " threads: saxpy on " << options.elements << " floats, and Mandelbrot on "
            << options.side << " x " << options.side << " pixels.\nMedians of " << options.repetitions
            << " repetitions taken in turns. Both sides equal the serial result.\n\n"
            << rows;
}

}  // namespace yoke::bench
