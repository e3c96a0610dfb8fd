#pragma once

#include <cstddef>

#include "../ptx/failure.hpp"
#include "../ptx/program.hpp"
#include "world.hpp"

namespace cuda_double {

/// A kernel, and what the current GPU lets a launch of it ask for.
struct loaded_kernel {
  ptx::program* code = nullptr;
  const ptx::routine* entry = nullptr;
  std::size_t most_threads = 0;
  std::size_t most_dynamic_shared_bytes = 0;

  [[nodiscard]] std::size_t blocks_per_multiprocessor(std::size_t threads, std::size_t dynamic_shared_bytes) const;
};

loaded_kernel load_kernel(world& w, const void* stub);

/// Ends the call if `step` meets PTX that cannot be read.
template <class Step>
void refusing_what_is_unsupported(world& w, Step step) {
  try {
    step();
  } catch (const ptx::failure& lack) {
    w.refuse(rule::unsupported, cudaErrorInvalidPtx, lack.what());
  }
}

}  // namespace cuda_double
