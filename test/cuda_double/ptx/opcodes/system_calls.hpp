#pragma once

#include <span>
#include <string_view>

#include "../execution/warp.hpp"

namespace cuda_double::ptx {

/// Does what the driver provides for device code: printf, assert, malloc and free. False for any other function.
bool make_system_call(std::string_view name, warp& threads, lane_mask lanes, std::span<const slot> arguments,
                      slot result);

}  // namespace cuda_double::ptx
