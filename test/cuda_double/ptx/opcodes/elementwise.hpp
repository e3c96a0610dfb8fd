#pragma once

#include <array>
#include <cstddef>
#include <utility>

#include "../execution/warp.hpp"
#include "statement.hpp"

namespace cuda_double::ptx {

/// In each of the lanes, sets `to` to a function of that lane's sources.
template <class Function, class... Rows>
void map_lanes(lane_mask lanes, row& to, const Function& function, const Rows&... from) {
  if (lanes != all_lanes) {
    for_each_lane(lanes, [&](unsigned lane) { to[lane] = function(from[lane]...); });
    return;
  }
  const Function unaliased = function;  // The stores cannot change a copy, so its captures stay in registers.
  for (unsigned lane = 0; lane < warp_size; ++lane) to[lane] = unaliased(from[lane]...);
}

/// The instruction `op d, a, b, ...`, where `function` takes a word for each source and gives one for d.
template <std::size_t Sources, class Function>
action elementwise(const statement& parsed, Function function) {
  if (parsed.size() != 1 + Sources) parsed.refuse();
  return [&]<std::size_t... Source>(std::index_sequence<Source...>) -> action {
    return [function, to = parsed[0], from = std::array{parsed[1 + Source]...}](warp& threads, lane_mask lanes) {
      map_lanes(lanes, threads.write(to), function, threads.read(from[Source])...);
    };
  }(std::make_index_sequence<Sources>{});
}

inline action no_operation() {
  return [](warp& /*threads*/, lane_mask /*lanes*/) {};
}

}  // namespace cuda_double::ptx
