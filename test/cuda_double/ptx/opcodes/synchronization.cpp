// Barriers, fences, and the instructions in which the lanes of a warp exchange values.
#include <cstdint>
#include <string_view>
#include <utility>

#include "../execution/block.hpp"
#include "elementwise.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

/// What a shuffle gets from a lane that takes no part.
constexpr word undefined_value = 0xCDCDCDCD;

/// Each lane offers `value` to the members that the last argument names, and then does `after`.
action collective(statement& s, operand value, action after) {
  if (!s.take(".sync")) s.refuse();
  return [value, members = s[s.size() - 1], after = std::move(after)](warp& w, lane_mask lanes) {
    w.meet(lanes, w.read(members), w.read(value), after);
  };
}

void broadcast(warp& w, lane_mask lanes, operand to, word value) {
  map_lanes(lanes, w.write(to), [value] { return value; });
}

/// The lane that a shuffle reads, if it is inside the reader's segment of the warp.
std::optional<unsigned> shuffle_source(std::string_view mode, unsigned lane, word distance, word bounds) {
  const auto self = static_cast<int>(lane);
  const auto b = static_cast<int>(distance % warp_size);
  const auto segment = static_cast<int>((bounds >> 8U) % warp_size);
  const int limit = (self & segment) | (static_cast<int>(bounds % warp_size) & ~segment);
  int source = (self & segment) | (b & ~segment);
  if (mode == ".up") source = self - b;
  if (mode == ".down") source = self + b;
  if (mode == ".bfly") source = self ^ b;
  const bool inside = mode == ".up" ? source >= limit : source <= limit;
  return inside ? std::optional(static_cast<unsigned>(source)) : std::nullopt;
}

action shuffle(statement& s) {
  s.take_type();
  const std::string_view mode = s.take_any({".up", ".down", ".bfly", ".idx"});
  return collective(s, s[1], [mode, d = s[0], p = s.second_result(), b = s[2], c = s[3]](warp& w, lane_mask lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
      const auto source = shuffle_source(mode, lane, w.read(b)[lane], w.read(c)[lane]);
      const unsigned from = source.value_or(lane);
      w.write(d)[lane] = has_lane(w.group(), from) ? w.offered()[from] : undefined_value;
      w.write(p)[lane] = static_cast<word>(source.has_value());
    });
  });
}

action vote(statement& s) {
  s.take_type();
  const std::string_view mode = s.take_any({".all", ".any", ".uni", ".ballot"});
  return collective(s, s[1], [mode, d = s[0], negated = s[1].negated](warp& w, lane_mask lanes) {
    const lane_mask ayes = true_lanes(w.offered(), w.group()) ^ (negated ? w.group() : 0);
    bool carried = ayes == w.group();
    if (mode == ".any") carried = ayes != 0;
    if (mode == ".uni") carried = carried || ayes == 0;
    broadcast(w, lanes, d, mode == ".ballot" ? ayes : static_cast<word>(carried));
  });
}

action match(statement& s) {
  const bool all = s.take_any({".all", ".any"}) == ".all";
  return collective(s, s[1], [all, t = s.take_type(), d = s[0], p = s.second_result()](warp& w, lane_mask lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
      const word mine = t.widen(w.offered()[lane]);
      const lane_mask same =
          lanes_where(w.group(), [&](unsigned other) { return t.widen(w.offered()[other]) == mine; });
      w.write(d)[lane] = all && same != w.group() ? 0 : same;
      w.write(p)[lane] = static_cast<word>(same == w.group());
    });
  });
}

word join(std::string_view operation, const type& t, word a, word b) {
  if (operation == ".add") return a + b;
  if (operation == ".and") return a & b;
  if (operation == ".or") return a | b;
  if (operation == ".xor") return a ^ b;
  return t.less(a, b) == (operation == ".min") ? a : b;
}

action reduce_across_warp(statement& s) {
  if (s.has_float_type()) s.refuse();
  const std::string_view operation = s.take_any({".add", ".and", ".or", ".xor", ".min", ".max"});
  return collective(s, s[1], [operation, t = s.take_type(), d = s[0]](warp& w, lane_mask lanes) {
    word total = w.offered()[first_lane(w.group())];
    for_each_lane(w.group() & (w.group() - 1),
                  [&](unsigned lane) { total = join(operation, t, total, w.offered()[lane]); });
    broadcast(w, lanes, d, total);
  });
}

action active_mask(statement& s) {
  s.take_type();
  return [d = s[0]](warp& w, lane_mask lanes) { broadcast(w, lanes, d, lanes); };
}

action barrier_reduction(statement& s) {
  s.take_type();
  return [operation = s.take_any({".popc", ".and", ".or"}), d = s[0]](warp& w, lane_mask lanes) {
    const auto [threads, votes] = w.parent().tally();
    const bool carried = operation == ".and" ? votes == threads : votes > 0;
    broadcast(w, lanes, d, operation == ".popc" ? votes : static_cast<word>(carried));
  };
}

/// `bar.sync id{, threads}`, `bar.arrive id, threads` or `bar.red d, id{, threads}, vote`.
action barrier(statement& s) {
  if (s.take(".warp")) return collective(s, s[0], nullptr);
  s.ignore({".cta", ".aligned", ".sync"});
  const bool reduces = s.take(".red");
  const std::size_t id_position = reduces ? 1 : 0;
  const bool counted = s.size() == (reduces ? 4 : 2);
  return [after = reduces ? barrier_reduction(s) : nullptr, waits = !s.take(".arrive"), id = s[id_position],
          threads = counted ? std::optional(s[id_position + 1]) : std::nullopt,
          vote = s[s.size() - 1]](warp& w, lane_mask lanes) {
    const auto value = [&](operand from) { return static_cast<unsigned>(w.read(from)[first_lane(lanes)]); };
    const unsigned which = value(id) % block::barrier_count;
    if (waits) w.wait_at_barrier(lanes, which, after);
    w.parent().arrive(w, lanes, which, threads ? value(*threads) : 0, after ? lane_count(w.holds(vote, lanes)) : 0);
  };
}

/// Memory here is sequentially consistent, so a fence matters only to the search for races.
action fence(statement& s) {
  s.ignore_starting_with(".");
  return [](warp& w, lane_mask /*lanes*/) { w.parent().release(); };
}

/// Kernels on a stream never overlap here, and any warp may pause at any time.
action scheduling_hint(statement& s) {
  s.ignore_starting_with(".");
  return no_operation();
}

}  // namespace

opcode_table synchronization_opcodes() {
  return {{"shfl", shuffle},
          {"vote", vote},
          {"match", match},
          {"redux", reduce_across_warp},
          {"activemask", active_mask},
          {"bar", barrier},
          {"barrier", barrier},
          {"membar", fence},
          {"fence", fence},
          {"nanosleep", scheduling_hint},
          {"griddepcontrol", scheduling_hint}};
}

}  // namespace cuda_double::ptx
