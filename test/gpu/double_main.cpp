#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "cuda_double/runtime/machine.hpp"

// Runs the GPU tests on the stand-in for the CUDA runtime, with two unlike GPUs, so that they are tested themselves.
int main(int argc, char** argv) {
  cuda_double::machine host({.gpus = {{}, {.speed = 0.3, .multiprocessors = 3, .pools = false}}});
  const int status = doctest::Context(argc, argv).run();
  host.check_for_leaks();
  const auto violations = host.take_violations();
  for (const auto& violation : violations) std::cout << "violation: " << violation.detail << '\n';
  return violations.empty() ? status : 1;
}
