// Integer arithmetic, with and without a carry.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "elementwise.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

__extension__ using double_word = unsigned __int128;

std::int64_t as_signed(word value) { return static_cast<std::int64_t>(value); }

word saturated(const type& t, word wide) {
  return static_cast<word>(std::clamp(as_signed(wide), as_signed(t.lowest()), as_signed(t.highest())));
}

double_word widen_twice(const type& t, word value) {
  const word wide = t.widen(value);
  return t.is_signed() ? static_cast<double_word>(as_signed(wide)) : wide;
}

/// The part of a product that .lo, .hi or .wide asks for.
struct product {
  explicit product(statement& s) : t(s.take_type()), high(s.take_any({".lo", ".hi", ".wide"}) == ".hi") {}

  word operator()(word a, word b) const {
    return high ? static_cast<word>((widen_twice(t, a) * widen_twice(t, b)) >> t.bits()) : t.widen(a) * t.widen(b);
  }

  type t;
  bool high;
};

/// d = left(a, b) +- last source, with a carry. The opcodes that end in c read the flag, and .cc sets it.
/// A subtraction adds the complement, so its flag means "no borrow". nvcc's 128-bit division reads that with addc.
template <class Left>
action with_carry(statement& s, const type& t, bool subtracts, Left left) {
  return [=, reads = s.opcode().ends_with('c'), sets = s.take(".cc"), d = s[0], a = s[1], b = s[2],
          last = s[s.size() - 1]](warp& w, lane_mask lanes) {
    const word mask = low_bits(t.bits());
    for_each_lane(lanes, [&](unsigned lane) {
      const double_word first = left(w.read(a)[lane], w.read(b)[lane]) & mask;
      const word second = (subtracts ? ~w.read(last)[lane] : w.read(last)[lane]) & mask;
      const bool carry = reads ? (w.read(carry_flag)[lane] & 1U) != 0 : subtracts;
      const double_word result = first + second + (carry ? 1 : 0);
      w.write(d)[lane] = static_cast<word>(result);
      if (sets) w.write(carry_flag)[lane] = static_cast<word>(result >> t.bits());
    });
  };
}

action add_or_subtract(statement& s) {
  const type t = s.take_type();
  const bool subtracts = s.opcode().starts_with("sub");
  if (s.opcode().ends_with('c') || s.has(".cc")) return with_carry(s, t, subtracts, [](word a, word) { return a; });
  if (s.take(".sat")) {
    return elementwise<2>(
        s, [=](word a, word b) { return saturated(t, subtracts ? t.widen(a) - t.widen(b) : t.widen(a) + t.widen(b)); });
  }
  if (subtracts) return elementwise<2>(s, [](word a, word b) { return a - b; });
  return elementwise<2>(s, [](word a, word b) { return a + b; });
}

action multiply_add(statement& s) {
  const product times(s);
  if (s.opcode() == "madc" || s.has(".cc")) return with_carry(s, times.t, false, times);
  return elementwise<3>(s, [=](word a, word b, word c) { return times(a, b) + c; });
}

action multiply_24_bits(statement& s) {
  const type t(s.take_type().kind(), 24);
  const unsigned shift = s.take_any({".lo", ".hi"}) == ".hi" ? 16 : 0;
  const auto times = [=](word a, word b) { return (t.widen(a) * t.widen(b)) >> shift; };
  if (s.opcode() == "mul24") return elementwise<2>(s, times);
  return elementwise<3>(s, [=](word a, word b, word c) { return times(a, b) + c; });
}

/// A GPU does not trap on a division by zero, or on one that overflows.
word quotient(const type& t, word a, word b) {
  const word dividend = t.widen(a);
  const word divisor = t.widen(b);
  if (divisor == 0) return ~word{0};
  if (!t.is_signed()) return dividend / divisor;
  return as_signed(divisor) == -1 ? 0 - dividend : static_cast<word>(as_signed(dividend) / as_signed(divisor));
}

action divide(statement& s) {
  return elementwise<2>(s, [t = s.take_type()](word a, word b) { return quotient(t, a, b); });
}

action remainder(statement& s) {
  return elementwise<2>(s, [t = s.take_type()](word a, word b) { return a - quotient(t, a, b) * b; });
}

action absolute(statement& s) {
  return elementwise<1>(s, [t = s.take_type()](word a) { return t.less(a, 0) ? 0 - a : a; });
}

action negate(statement& s) {
  s.take_type();
  return elementwise<1>(s, [](word a) { return 0 - a; });
}

action integer_extreme(statement& s) {
  return elementwise<2>(
      s, [t = s.take_type(), least = s.opcode() == "min"](word a, word b) { return t.less(a, b) == least ? a : b; });
}

action sum_of_absolute_difference(statement& s) {
  return elementwise<3>(s, [t = s.take_type()](word a, word b, word c) { return c + (t.less(a, b) ? b - a : a - b); });
}

action dot_product_of_bytes(statement& s) {
  const type left(s.take_type().kind(), 8);
  const type right(s.take_type().kind(), 8);
  return elementwise<3>(s, [=](word a, word b, word sum) {
    for (unsigned shift = 0; shift < 32; shift += 8) sum += left.widen(a >> shift) * right.widen(b >> shift);
    return sum;
  });
}

action dot_product_of_halves(statement& s) {
  const unsigned first_byte = s.take_any({".lo", ".hi"}) == ".hi" ? 16 : 0;
  const type left(s.take_type().kind(), 16);
  const type right(s.take_type().kind(), 8);
  return elementwise<3>(s, [=](word a, word b, word sum) {
    return sum + left.widen(a) * right.widen(b >> first_byte) +
           left.widen(a >> 16U) * right.widen(b >> (first_byte + 8));
  });
}

/// The one video instruction that GPUs still have. nvcc builds the others from plain ones.
action absolute_differences_of_bytes(statement& s) {
  s.take_type();
  const type left(s.take_type().kind(), 8);
  const type right(s.take_type().kind(), 8);
  return elementwise<3>(s, [=, adds = s.take(".add")](word a, word b, word sum) {
    word packed = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
      const auto difference = static_cast<word>(std::abs(as_signed(left.widen(a >> shift) - right.widen(b >> shift))));
      sum += difference;
      packed |= (difference & 0xFFU) << shift;
    }
    return adds ? sum : packed;
  });
}

}  // namespace

opcode_table integer_opcodes() {
  return {{"add", add_or_subtract},
          {"addc", add_or_subtract},
          {"sub", add_or_subtract},
          {"subc", add_or_subtract},
          {"mul", [](statement& s) { return elementwise<2>(s, product(s)); }},
          {"mad", multiply_add},
          {"madc", multiply_add},
          {"mul24", multiply_24_bits},
          {"mad24", multiply_24_bits},
          {"div", divide},
          {"rem", remainder},
          {"abs", absolute},
          {"neg", negate},
          {"min", integer_extreme},
          {"max", integer_extreme},
          {"sad", sum_of_absolute_difference},
          {"dp4a", dot_product_of_bytes},
          {"dp2a", dot_product_of_halves},
          {"vabsdiff4", absolute_differences_of_bytes}};
}

}  // namespace cuda_double::ptx
