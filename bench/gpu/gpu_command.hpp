#pragma once

#include <CLI/App.hpp>

namespace yoke::bench {

/// `yoke-bench gpu`: yoke against hand-written CUDA on one GPU. Without a GPU it says "skipped" and exits with 77.
void add_gpu_command(CLI::App& app);

}  // namespace yoke::bench
