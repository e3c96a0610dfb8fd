// atom and red.
#include <cstring>
#include <functional>

#include "float_format.hpp"
#include "memory_operand.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

/// The new value, from the old one and the instruction's one or two sources.
using update = std::function<word(word old, word b, word c)>;

update float_addition(statement& s, const type& t) {
  if (!s.take(".add")) s.refuse();
  s.ignore({".noftz"});
  const float_format format(t, {.flushes = t.bits() == 32});
  const auto add = for_each_element(
      t, [=](word a, word b) { return format.write(format.read<double>(a) + format.read<double>(b)); });
  return [add](word old, word b, word) { return add(old, b); };
}

update wrapping_count(statement& s, const type& t) {
  if (s.take(".inc")) return [t](word old, word b, word) { return t.less(old, b) ? old + 1 : 0; };
  if (s.take(".dec")) return [t](word old, word b, word) { return old == 0 || t.less(b, old) ? b : old - 1; };
  s.refuse();
}

update integer_update(statement& s, const type& t) {
  if (s.take(".add")) return [](word old, word b, word) { return old + b; };
  if (s.take(".and")) return [](word old, word b, word) { return old & b; };
  if (s.take(".or")) return [](word old, word b, word) { return old | b; };
  if (s.take(".xor")) return [](word old, word b, word) { return old ^ b; };
  if (s.take(".exch")) return [](word, word b, word) { return b; };
  if (s.take(".cas")) return [t](word old, word b, word c) { return t.widen(old) == t.widen(b) ? c : old; };
  if (s.take(".min")) return [t](word old, word b, word) { return t.less(b, old) ? b : old; };
  if (s.take(".max")) return [t](word old, word b, word) { return t.less(old, b) ? b : old; };
  return wrapping_count(s, t);
}

action atomic(statement& s) {
  const std::size_t first = s.opcode() == "atom" ? 1 : 0;  // red has no result.
  const bool compares = s.has(".cas");
  const bool is_peeked_at = compares || s.has(".min") || s.has(".max");
  const type t = s.take_type();
  return [bytes = t.bytes(), apply = t.is_float() ? float_addition(s, t) : integer_update(s, t),
          place = memory_operand(s, first), tolerates = is_peeked_at ? tolerance::any_read : tolerance::strong_accesses,
          d = first == 1 ? s[0] : sink, b = s[first + 1], c = s[first + (compares ? 2 : 1)]](warp& w, lane_mask lanes) {
    place.before_store(w);
    w.parent().order().acquire();
    bool changed = false;
    const auto scramble = static_cast<unsigned>(w.parent_grid().random_below(warp_size));  // Lanes go in no set order.
    for (unsigned turn = 0; turn < warp_size; ++turn) {
      const unsigned lane = turn ^ scramble;
      if (!has_lane(lanes, lane)) continue;
      std::byte* const data = reach(w, lane, {place.in_lane(w, lane), bytes, access_kind::atomic, tolerates});
      word old = 0;
      std::memcpy(&old, data, bytes);
      const word updated = apply(old, w.read(b)[lane], w.read(c)[lane]);
      std::memcpy(data, &updated, bytes);
      w.write(d)[lane] = old;
      changed = changed || updated != old;
    }
    if (!changed) w.give_way();  // As when it spins on a lock that another lane holds.
  };
}

}  // namespace

opcode_table atomic_opcodes() { return {{"atom", atomic}, {"red", atomic}}; }

}  // namespace cuda_double::ptx
