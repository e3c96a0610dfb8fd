#include "special_registers.hpp"

#include <cstddef>

#include "block.hpp"
#include "grid.hpp"
#include "warp.hpp"

namespace cuda_double::ptx {
namespace {

using filler = std::function<void(warp&, row&)>;

template <class Value>
filler same_in_all_lanes(Value value) {
  return [value](warp& threads, row& values) { values.fill(value(threads)); };
}

template <class Value>
filler by_lane(Value value) {
  return [value](warp& /*threads*/, row& values) {
    for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = value(lane);
  };
}

const launch& launch_of(warp& threads) { return threads.parent_grid().described(); }

filler coordinate_register(std::string_view name, std::size_t axis) {
  if (name == "%ntid") return same_in_all_lanes([axis](warp& w) { return launch_of(w).block.sizes[axis]; });
  if (name == "%nctaid") return same_in_all_lanes([axis](warp& w) { return launch_of(w).grid.sizes[axis]; });
  if (name == "%ctaid") {
    return same_in_all_lanes([axis](warp& w) { return launch_of(w).grid.coordinate(w.parent().index(), axis); });
  }
  if (name != "%tid") return nullptr;
  return [axis](warp& w, row& values) {
    const extent& block = launch_of(w).block;
    for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = block.coordinate(w.thread_of(lane), axis);
  };
}

}  // namespace

filler special_register(std::string_view name) {
  if (const std::size_t dot = name.find('.'); dot != std::string_view::npos) {
    const std::size_t axis = std::string_view("xyz").find(name.substr(dot + 1));
    return axis == std::string_view::npos ? nullptr : coordinate_register(name.substr(0, dot), axis);
  }
  if (name == "%laneid") return by_lane([](unsigned lane) { return lane; });
  if (name == "%lanemask_eq") return by_lane([](unsigned lane) { return lane_bit(lane); });
  if (name == "%lanemask_lt") return by_lane([](unsigned lane) { return low_bits(lane); });
  if (name == "%lanemask_le") return by_lane([](unsigned lane) { return low_bits(lane + 1); });
  if (name == "%lanemask_gt") return by_lane([](unsigned lane) { return ~low_bits(lane + 1); });
  if (name == "%lanemask_ge") return by_lane([](unsigned lane) { return ~low_bits(lane); });
  if (name == "%warpid") return same_in_all_lanes([](warp& w) { return w.index(); });
  if (name == "%dynamic_smem_size") return same_in_all_lanes([](warp& w) { return launch_of(w).shared_bytes; });
  if (name != "%smid") return nullptr;
  return same_in_all_lanes([](warp& w) {
    const std::vector<unsigned>& allowed = launch_of(w).multiprocessors;
    return allowed[w.parent().index() % allowed.size()];
  });
}

bool is_clock(std::string_view name) { return name == "%clock" || name == "%clock64" || name == "%globaltimer"; }

}  // namespace cuda_double::ptx
