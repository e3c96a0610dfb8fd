#pragma once

#include <functional>
#include <string_view>

#include "lanes.hpp"

namespace cuda_double::ptx {

class warp;

/// What fills a register that stays the same while a thread lives, such as %tid.x. Null for any other name.
std::function<void(warp&, row&)> special_register(std::string_view name);

/// The special registers that do change. All count the same ticks.
bool is_clock(std::string_view name);

}  // namespace cuda_double::ptx
