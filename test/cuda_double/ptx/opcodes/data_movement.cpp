// Moves, loads, stores and address conversions.
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "elementwise.hpp"
#include "memory_operand.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

/// What a clock counts for each instruction of a warp. Many, so that a kernel which waits on one soon ends.
constexpr word ticks_per_instruction = 64;
constexpr std::size_t most_vector_bytes = 32;

std::vector<operand> operands_of(const argument& list) {
  std::vector<operand> operands;
  operands.reserve(list.terms.size());
  for (const term& each : list.terms) operands.push_back(each.where);
  return operands;
}

action pack(operand to, std::vector<operand> parts, unsigned bits) {
  const std::size_t part_bits = bits / parts.size();
  return [=, parts = std::move(parts)](warp& w, lane_mask lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
      word whole = 0;
      for (std::size_t i = 0; i < parts.size(); ++i)
        whole |= (w.read(parts[i])[lane] & low_bits(part_bits)) << (i * part_bits);
      w.write(to)[lane] = whole;
    });
  };
}

action unpack(std::vector<operand> parts, operand from, unsigned bits) {
  const std::size_t part_bits = bits / parts.size();
  return [=, parts = std::move(parts)](warp& w, lane_mask lanes) {
    for_each_lane(lanes, [&](unsigned lane) {
      const word whole = w.read(from)[lane];
      for (std::size_t i = 0; i < parts.size(); ++i) w.write(parts[i])[lane] = whole >> (i * part_bits);
    });
  };
}

/// d = a + addend, where a may be a symbol with an offset of its own.
action move_plus(const statement& s, word addend, word mask = ~word{0}) {
  return [=, to = s[0], from = s.at(1).terms.front().where, offset = s.at(1).offset](warp& w, lane_mask lanes) {
    map_lanes(lanes, w.write(to), [=](word a) { return ((a + offset) & mask) + addend; }, w.read(from));
  };
}

action move(statement& s) {
  const unsigned bits = s.take_type().bytes() * 8;
  if (s.at(0).is_list) return unpack(operands_of(s.at(0)), s[1], bits);
  if (s.at(1).is_list) return pack(s[0], operands_of(s.at(1)), bits);
  if (!s.at(1).terms.front().is_clock) return move_plus(s, 0);
  return [to = s[0]](warp& w, lane_mask lanes) {
    map_lanes(lanes, w.write(to), [now = w.instructions_run() * ticks_per_instruction] { return now; });
  };
}

action convert_address(statement& s) {
  s.take_type();
  const bool to_generic = !s.take(".to");
  if (s.take_space() != state_space::shared) return move_plus(s, 0);
  return move_plus(s, to_generic ? in_window(window::shared, 0) : 0, low_bits(32));
}

action is_in_space(statement& s) {
  const state_space space = s.take_space();
  window wanted = window::global;
  if (space == state_space::shared) wanted = window::shared;
  if (space == state_space::local) wanted = window::local;
  if (space == state_space::parameter) wanted = window::parameter;
  if (space == state_space::constant) s.refuse();  // Its addresses look like global ones.
  return elementwise<1>(s, [wanted](word at) { return window_of(at) == wanted; });
}

/// Calls `make` with a value of the unsigned type that is as large as `t`.
template <class Make>
action by_size(const type& t, Make make) {
  switch (t.bytes()) {
    case 1: return make(std::uint8_t{});
    case 2: return make(std::uint16_t{});
    case 4: return make(std::uint32_t{});
    default: return make(std::uint64_t{});
  }
}

action load(statement& s) {
  s.ignore({".v2", ".v4"});
  const type t = s.take_type();
  const type extended(t.kind(), t.bytes() * 8);
  return by_size(t, [&]<class Element>(Element /*tag*/) -> action {
    return [extended, from = memory_operand(s, 1), to = operands_of(s.at(0))](warp& w, lane_mask lanes) {
      from.before_load(w);
      const std::byte* data = nullptr;
      for_each_lane(lanes, [&](unsigned lane) {
        if (data == nullptr || !from.is_uniform()) {
          data =
              reach(w, lane, {from.in_lane(w, lane), to.size() * sizeof(Element), access_kind::read, from.tolerates()});
        }
        for (std::size_t i = 0; i < to.size(); ++i) {
          Element value;
          std::memcpy(&value, data + i * sizeof value, sizeof value);
          w.write(to[i])[lane] = extended.widen(value);
        }
      });
    };
  });
}

action store(statement& s) {
  s.ignore({".v2", ".v4"});
  return by_size(s.take_type(), [&]<class Element>(Element /*tag*/) -> action {
    return [to = memory_operand(s, 0), from = operands_of(s.at(1))](warp& w, lane_mask lanes) {
      to.before_store(w);
      std::array<Element, most_vector_bytes / sizeof(Element)> values{};
      const std::size_t bytes = from.size() * sizeof(Element);
      const auto* const stored = reinterpret_cast<const std::byte*>(values.data());
      for_each_lane(lanes, [&](unsigned lane) {
        for (std::size_t i = 0; i < from.size(); ++i) values[i] = static_cast<Element>(w.read(from[i])[lane]);
        std::memcpy(reach(w, lane, {to.in_lane(w, lane), bytes, access_kind::write, to.tolerates(), stored}), stored,
                    bytes);
      });
    };
  });
}

action prefetch(statement& s) {
  s.ignore_starting_with(".");
  return no_operation();
}

}  // namespace

opcode_table data_movement_opcodes() {
  return {{"mov", move}, {"cvta", convert_address}, {"isspacep", is_in_space}, {"ld", load}, {"ldu", load},
          {"st", store}, {"prefetch", prefetch},    {"prefetchu", prefetch}};
}

}  // namespace cuda_double::ptx
