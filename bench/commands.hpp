#pragma once

#include <cstddef>
#include <string>

#include "workloads/workload.hpp"

// The commands that run real work. Each prints its findings, or throws as output.hpp describes.
namespace yoke::bench {

struct workload_options {
  workload_input input;
  std::string devices;  ///< Empty: those of a default executor.
  std::string policy = "adaptive";
  std::size_t epochs = 10;
  std::size_t repetitions = 3;
  bool json = false;
};

/// Times a workload, and checks every run against its serial version.
void run_workload(const workload_kind& kind, const workload_options& options);

struct demo_options {
  workload_input input;
  std::string devices;  ///< Empty: the GPUs when there are two or more, and emulated devices otherwise.
  std::size_t epochs = 12;
  bool json = false;
};

/// Runs a workload with the even split and with yoke's, and shows the shares epoch by epoch.
void run_demo(const workload_kind& kind, const demo_options& options);

struct cpu_options {
  std::size_t threads = 0;  ///< 0: every core.
  std::size_t elements = std::size_t{1} << 24;
  std::size_t side = 512;
  std::size_t repetitions = 30;
  bool json = false;
};

/// Times saxpy and Mandelbrot on the CPU alone, beside tbb::parallel_for.
void run_cpu(const cpu_options& options);

struct algorithms_options {
  std::size_t threads = 0;  ///< 0: every core.
  std::size_t elements = std::size_t{1} << 24;
  std::size_t keys = std::size_t{1} << 22;
  std::size_t repetitions = 15;
  bool json = false;
};

/// Times the algorithms on the CPU alone, beside oneTBB's own.
void run_algorithms(const algorithms_options& options);

}  // namespace yoke::bench
