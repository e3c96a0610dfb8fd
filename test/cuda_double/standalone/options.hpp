#pragma once

#include <set>
#include <string>

#include "cuda_double/runtime/machine.hpp"

namespace cuda_double {

struct standalone_options {
  machine_spec machine;
  bool timed = false;
  std::set<rule> allowed;
};

/// Reads the options that scripts/run-without-gpu lists, with blanks between them. Throws std::invalid_argument.
standalone_options parse_options(const std::string& text);

}  // namespace cuda_double
