#include "float_format.hpp"

#include <algorithm>
#include <cfenv>
#include <limits>
#include <utility>

namespace cuda_double::ptx {
namespace {

constexpr word sign_of_16_bits = 0x8000;

struct layout {
  explicit layout(const type& t)
      : fraction_bits(static_cast<int>(float_format::fraction_bits(t))),
        infinity(low_bits(15) & ~low_bits(float_format::fraction_bits(t))),
        least_exponent(2 - (1 << (14 - fraction_bits))) {}

  int fraction_bits;
  word infinity;
  int least_exponent;  ///< Of a normal number.
};

bool overflows_to_infinity(bool negative) {
  const int direction = std::fegetround();
  return direction == FE_TONEAREST || direction == (negative ? FE_DOWNWARD : FE_UPWARD);
}

}  // namespace

double unpack_16_bits(const type& t, word bits) {
  const layout format(t);
  const word magnitude = bits & low_bits(15);
  const double sign = (bits & sign_of_16_bits) != 0 ? -1 : 1;
  if (magnitude > format.infinity) return std::numeric_limits<double>::quiet_NaN();
  if (magnitude == format.infinity) return sign * std::numeric_limits<double>::infinity();
  const int binade = std::max(static_cast<int>(magnitude >> format.fraction_bits) - 1, 0);
  const word significand = magnitude - (static_cast<word>(binade) << format.fraction_bits);
  return sign * std::ldexp(static_cast<double>(significand), format.least_exponent + binade - format.fraction_bits);
}

// The significand's leading bit is added into the exponent's field, which also takes a carry from the rounding.
word pack_16_bits(const type& t, long double value) {
  const layout format(t);
  const word sign = std::signbit(value) ? sign_of_16_bits : 0;
  if (std::isinf(value)) return sign | format.infinity;
  const int exponent = std::max(std::ilogb(value), format.least_exponent);
  const auto significand = static_cast<word>(std::fabs(std::rint(std::ldexp(value, format.fraction_bits - exponent))));
  const word magnitude = (static_cast<word>(exponent - format.least_exponent) << format.fraction_bits) + significand;
  if (magnitude < format.infinity) return sign | magnitude;
  return sign | (overflows_to_infinity(sign != 0) ? format.infinity : format.infinity - 1);
}

int take_rounding(statement& s) {
  if (s.take(".rz") || s.take(".rzi")) return FE_TOWARDZERO;
  if (s.take(".rm") || s.take(".rmi")) return FE_DOWNWARD;
  if (s.take(".rp") || s.take(".rpi")) return FE_UPWARD;
  s.ignore({".rn", ".rni"});
  return FE_TONEAREST;
}

action rounding_toward(int direction, action inner) {
  if (direction == FE_TONEAREST) return inner;
  return [direction, inner = std::move(inner)](warp& threads, lane_mask lanes) {
    std::fesetround(direction);
    inner(threads, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

}  // namespace cuda_double::ptx
