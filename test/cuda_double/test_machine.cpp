// What ties the stand-in to doctest.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>

#include "runtime/machine.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): if a failure cannot be reported, the test had better end
cuda_double::machine::~machine() {
  check_for_leaks();
  constexpr std::size_t most_shown = 5;
  const std::vector<violation> violations = take_violations();
  for (std::size_t i = 0; i < std::min(violations.size(), most_shown); ++i) {
    FAIL_CHECK("cuda double, seed " << seed() << ": " << violations[i].detail);
  }
}
