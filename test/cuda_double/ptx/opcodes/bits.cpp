// Logic, shifts and bit fields.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>

#include "elementwise.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

constexpr word low_half = low_bits(32);
constexpr word no_bit_found = low_half;

word shifted_left(word value, word count) { return count < 64 ? value << count : 0; }

word shifted_right(const type& t, word value, word count) {
  const word wide = t.widen(value);
  if (t.is_signed()) return static_cast<word>(static_cast<std::int64_t>(wide) >> std::min<word>(count, 63));
  return count < 64 ? wide >> count : 0;
}

/// A count of bits, as .clamp or .wrap reads it.
auto take_count_mode(statement& s) {
  return [clamps = s.take_any({".clamp", ".wrap"}) == ".clamp"](word count) {
    return clamps ? std::min<word>(count & low_half, 32) : count % 32;
  };
}

template <std::size_t Sources, class Operation>
action logic(statement& s) {
  s.take_type();
  return elementwise<Sources>(s, Operation{});
}

action logical_not(statement& s) {
  return elementwise<1>(s, [t = s.take_type()](word a) { return static_cast<word>(t.widen(a) == 0); });
}

action logic_by_table(statement& s) {
  s.take_type();
  return elementwise<4>(s, [](word a, word b, word c, word table) {
    word result = 0;
    for (unsigned entry = 0; entry < 8; ++entry) {
      const auto literal = [&](word value, unsigned bit) { return (entry & bit) != 0 ? value : ~value; };
      if (((table >> entry) & 1U) != 0) result |= literal(a, 4) & literal(b, 2) & literal(c, 1);
    }
    return result;
  });
}

action shift_left(statement& s) {
  s.take_type();
  return elementwise<2>(s, [](word a, word count) { return shifted_left(a, count & low_half); });
}

action shift_right(statement& s) {
  return elementwise<2>(s, [t = s.take_type()](word a, word count) { return shifted_right(t, a, count & low_half); });
}

action funnel_shift(statement& s) {
  s.take_type();
  const bool left = s.take_any({".l", ".r"}) == ".l";
  return elementwise<3>(s, [left, bounded = take_count_mode(s)](word low, word high, word count) {
    const word both = (high << 32U) | (low & low_half);
    return left ? (both << bounded(count)) >> 32U : both >> bounded(count);
  });
}

action population_count(statement& s) {
  return elementwise<1>(s, [t = s.take_type()](word a) { return static_cast<word>(std::popcount(t.widen(a))); });
}

action count_leading_zeros(statement& s) {
  return elementwise<1>(
      s, [t = s.take_type()](word a) { return t.bits() - static_cast<word>(std::bit_width(t.widen(a))); });
}

action find_highest_bit(statement& s) {
  return elementwise<1>(s, [t = s.take_type(), as_shift = s.take(".shiftamt")](word a) {
    const auto width = static_cast<word>(std::bit_width(t.less(a, 0) ? ~t.widen(a) : t.widen(a)));
    if (width == 0) return no_bit_found;
    return as_shift ? t.bits() - width : width - 1;
  });
}

action find_nth_set_bit(statement& s) {
  return elementwise<3>(s, [t = s.take_type()](word mask, word base, word offset) {
    const auto count = static_cast<std::int32_t>(offset);
    const int step = count < 0 ? -1 : 1;
    std::int32_t seen = 0;
    for (word bit = base & low_half; bit < t.bits(); bit += static_cast<word>(step)) {
      const bool set = ((mask >> bit) & 1U) != 0;
      if (count == 0) return set ? bit : no_bit_found;
      if (set) seen += step;
      if (seen == count) return bit;
    }
    return no_bit_found;
  });
}

action reverse_bits(statement& s) {
  return elementwise<1>(s, [t = s.take_type()](word a) {
    word reversed = 0;
    for (unsigned bit = 0; bit < t.bits(); ++bit) reversed = (reversed << 1U) | ((a >> bit) & 1U);
    return reversed;
  });
}

action extract_field(statement& s) {
  return elementwise<3>(s, [t = s.take_type()](word a, word position, word length) -> word {
    const auto bits = static_cast<unsigned>(std::min<word>(length & 0xFFU, t.bits()));
    return bits == 0 ? 0 : type(t.kind(), bits).widen(shifted_right(t, a, position & 0xFFU));
  });
}

action insert_field(statement& s) {
  s.take_type();
  return elementwise<4>(s, [](word field, word into, word position, word length) {
    const word mask = shifted_left(low_bits(length & 0xFFU), position & 0xFFU);
    return (into & ~mask) | (shifted_left(field, position & 0xFFU) & mask);
  });
}

action field_mask(statement& s) {
  s.take_type();
  return elementwise<2>(s, [bounded = take_count_mode(s)](word position, word width) {
    return low_bits(bounded(width)) << bounded(position);
  });
}

action extend_field(statement& s) {
  return elementwise<2>(s, [t = s.take_type(), bounded = take_count_mode(s)](word a, word width) -> word {
    return bounded(width) == 0 ? 0 : type(t.kind(), static_cast<unsigned>(bounded(width))).widen(a);
  });
}

action permute_bytes(statement& s) {
  s.take_type();
  return elementwise<3>(s, [](word low, word high, word selectors) {
    const word both = (high << 32U) | (low & low_half);
    word result = 0;
    for (unsigned byte = 0; byte < 4; ++byte) {
      const word selector = selectors >> (4 * byte);
      const word chosen = (both >> (8 * (selector & 7U))) & 0xFFU;
      const bool spreads_sign = (selector & 8U) != 0;
      result |= (spreads_sign ? (chosen >> 7U) * 0xFFU : chosen) << (8 * byte);
    }
    return result;
  });
}

}  // namespace

opcode_table bit_opcodes() {
  return {{"and", logic<2, std::bit_and<>>},
          {"or", logic<2, std::bit_or<>>},
          {"xor", logic<2, std::bit_xor<>>},
          {"not", logic<1, std::bit_not<>>},
          {"cnot", logical_not},
          {"lop3", logic_by_table},
          {"shl", shift_left},
          {"shr", shift_right},
          {"shf", funnel_shift},
          {"popc", population_count},
          {"clz", count_leading_zeros},
          {"bfind", find_highest_bit},
          {"fns", find_nth_set_bit},
          {"brev", reverse_bits},
          {"bfe", extract_field},
          {"bfi", insert_field},
          {"bmsk", field_mask},
          {"szext", extend_field},
          {"prmt", permute_bytes}};
}

}  // namespace cuda_double::ptx
