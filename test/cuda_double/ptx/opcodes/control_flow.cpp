// Branches, calls and exits.
#include <cstddef>
#include <vector>

#include "../execution/grid.hpp"
#include "../execution/warp.hpp"
#include "opcodes.hpp"
#include "system_calls.hpp"

namespace cuda_double::ptx {
namespace {

/// Calls `step` once for each value that the lanes hold, with the lanes that hold it.
template <class Step>
void for_each_value(const row& values, lane_mask lanes, word mask, Step step) {
  while (lanes != 0) {
    const word value = values[first_lane(lanes)] & mask;
    const lane_mask same = lanes_where(lanes, [&](unsigned lane) { return (values[lane] & mask) == value; });
    lanes &= ~same;
    step(value, same);
  }
}

action branch(statement& s) {
  s.ignore({".uni"});
  const auto target = s.at(0).terms.front().value;
  if (!target) s.refuse();
  return [target = *target](warp& w, lane_mask lanes) { w.jump(lanes, target); };
}

action indexed_branch(statement& s) {
  s.ignore({".idx", ".uni"});
  return [index = s[0], targets = s.at(1).terms](warp& w, lane_mask lanes) {
    for_each_value(w.read(index), lanes, low_bits(32), [&](word chosen, lane_mask same) {
      if (chosen >= targets.size()) throw failure(cause::trap, "a branch leaves its table");
      w.jump(same, *targets[chosen].value);
    });
  };
}

std::vector<slot> slots_of(const statement& s, std::size_t position) {
  std::vector<slot> slots;
  if (position >= s.size() || !s.at(position).is_list) return slots;
  for (const term& each : s.at(position).terms) {
    if (!each.local) s.refuse();
    slots.push_back(*each.local);
  }
  return slots;
}

/// `call {(result),} function{, (arguments)}{, prototype}`
action call(statement& s) {
  s.ignore({".uni"});
  const std::size_t position = s.at(0).is_list ? 1 : 0;
  const std::vector<slot> results = slots_of(s, 0);
  return [result = results.empty() ? slot{} : results.front(), target = s[position],
          arguments = slots_of(s, position + 1)](warp& w, lane_mask lanes) {
    program& code = w.parent_grid().code();
    for_each_value(w.read(target), lanes, ~word{0}, [&](address at, lane_mask same) {
      const function* const callee = code.function_at(at);
      if (callee == nullptr) throw failure(cause::illegal_address, "a call through a pointer to no device function");
      if (!callee->body && make_system_call(callee->name, w, same, arguments, result)) return;
      w.call(same, code.routine_of(*callee), arguments, result);
    });
  };
}

action return_from_call(statement& s) {
  s.ignore({".uni"});
  return &warp::return_from_call;
}

action trap(statement& /*s*/) {
  return [](warp& /*w*/, lane_mask /*lanes*/) { throw failure(cause::trap, "the kernel traps"); };
}

}  // namespace

opcode_table control_flow_opcodes() {
  return {{"bra", branch},
          {"brx", indexed_branch},
          {"call", call},
          {"ret", return_from_call},
          {"exit", [](statement& /*s*/) -> action { return &warp::exit; }},
          {"trap", trap},
          {"brkpt", trap}};
}

}  // namespace cuda_double::ptx
