#pragma once

#include <yoke/device.hpp>

#include <cstddef>
#include <string>

#include "output.hpp"

namespace yoke::bench {

/// What --threads means: 0 is every core. More than the cores is refused, since oneTBB would not start them.
inline std::size_t chosen_threads(std::size_t option) {
  const auto cores = detail::count_usable_cores();
  if (option > cores) throw bad_input("--threads: this process may use " + std::to_string(cores) + " cores");
  return option == 0 ? cores : option;
}

}  // namespace yoke::bench
