#include <nlohmann/json.hpp>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "commands.hpp"
#include "contest.hpp"
#include "output.hpp"
#include "threads.hpp"
#include "workloads/escape_time.hpp"

namespace yoke::bench {
namespace {

struct saxpy {
  float a;

  void operator()(std::size_t i, view<const float> x, view<float> y) const { y[i] += a * x[i]; }
};

contest_result compare_saxpy(contest& both, std::size_t size) {
  constexpr float a = 2.5F;
  std::vector<float> x(size);
  std::vector<float> y(size, 1);
  for (std::size_t i = 0; i < size; ++i) x[i] = static_cast<float>(i % 1021 + 1);

  graph tasks;
  tasks.for_each("saxpy", size, read(borrow(std::as_const(x))), update(borrow(y)), saxpy{a});
  const auto loop = [in = x.data(), out = y.data()](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) out[i] += a * in[i];
  };
  return both.compare("saxpy", loop_contenders(std::move(tasks), size, loop), y, 10);
}

contest_result compare_mandelbrot(contest& both, std::size_t side) {
  std::vector<std::uint32_t> picture(side * side);
  graph tasks;
  tasks.for_each("mandelbrot", shape{side, side}, overwrite(borrow(picture, side)), mandelbrot::shade{});
  const auto loop = [&](std::size_t begin, std::size_t end) {
    mandelbrot::shade_rows(begin, end, picture.data(), side);
  };
  return both.compare("mandelbrot", loop_contenders(std::move(tasks), side, loop), picture, 4);
}

}  // namespace

void run_cpu(const cpu_options& options) {
  const std::size_t threads = chosen_threads(options.threads);
  contest both(threads, options.repetitions);

  json loops = json::array();
  table rows({"loop", "yoke ms", "oneTBB ms", "yoke / oneTBB", "bytes copied"});
  for (const auto& [loop, result] : {std::pair("saxpy", compare_saxpy(both, options.elements)),
                                     std::pair("mandelbrot", compare_mandelbrot(both, options.side))}) {
    loops.push_back({{"loop", loop},
                     {"yoke_seconds", result.yoke_seconds},
                     {"tbb_seconds", result.tbb_seconds},
                     {"ratio", result.ratio},
                     {"bytes_copied", result.bytes_copied}});
    rows.add_row({loop, fixed(result.yoke_seconds * 1e3, 3), fixed(result.tbb_seconds * 1e3, 3), fixed(result.ratio, 3),
                  std::to_string(result.bytes_copied)});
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
