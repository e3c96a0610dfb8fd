// cvt. Numbers pass through long double, which holds any of them exactly, so each is rounded once.
#include <cmath>
#include <cstdint>

#include "elementwise.hpp"
#include "float_format.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

using exact = long double;

exact value_of(const type& t, word bits) {
  const word wide = t.widen(bits);
  return t.is_signed() ? static_cast<exact>(static_cast<std::int64_t>(wide)) : static_cast<exact>(wide);
}

word clamped(const type& to, exact value) {
  if (value <= value_of(to, to.lowest())) return to.lowest();
  if (value >= value_of(to, to.highest())) return to.highest();
  return value < 0 ? static_cast<word>(static_cast<std::int64_t>(value)) : static_cast<word>(value);
}

action integer_from_integer(statement& s, const type& to, const type& from) {
  if (s.take(".sat")) return elementwise<1>(s, [=](word a) { return clamped(to, value_of(from, a)); });
  return elementwise<1>(s, [=](word a) { return to.widen(from.widen(a)); });
}

action integer_from_float(statement& s, const type& to, const type& from) {
  const float_format source(from, float_format::take_options(s));
  const word for_nan = to.bits() == 64 || from.bits() == 64 ? to.widen(word{1} << (to.bits() - 1)) : 0;
  return elementwise<1>(s, [=](word a) {
    const auto value = source.read<double>(a);
    return std::isnan(value) ? for_nan : clamped(to, static_cast<exact>(std::nearbyint(value)));
  });
}

action float_from_integer(statement& s, const type& to, const type& from) {
  const float_format target(to, float_format::take_options(s));
  return elementwise<1>(s, [=](word a) { return target.write(value_of(from, a)); });
}

action float_from_float(statement& s, const type& to, const type& from, bool to_whole_number) {
  const auto options = float_format::take_options(s);
  const auto format_of = [&](const type& t) {  // Here .ftz is about floats alone.
    return float_format(t, {options.flushes && t.bits() == 32, options.saturates, options.rectifies});
  };
  const auto convert = [=, source = format_of(from), target = format_of(to)](word a) {
    const auto value = source.read<double>(a);
    return target.write(to_whole_number ? std::nearbyint(value) : value);
  };
  if (to.elements() == 1) return elementwise<1>(s, convert);
  return elementwise<2>(s, [=](word high, word low) { return (convert(high) << 16U) | convert(low); });
}

action convert(statement& s) {
  const bool to_whole_number = s.has(".rni") || s.has(".rzi") || s.has(".rmi") || s.has(".rpi");
  const int direction = take_rounding(s);
  const type to = s.take_type();
  const type from = s.take_type();
  if (!from.is_float()) {
    return to.is_float() ? rounding_toward(direction, float_from_integer(s, to, from))
                         : integer_from_integer(s, to, from);
  }
  return rounding_toward(
      direction, to.is_float() ? float_from_float(s, to, from, to_whole_number) : integer_from_float(s, to, from));
}

}  // namespace

opcode_table conversion_opcodes() { return {{"cvt", convert}}; }

}  // namespace cuda_double::ptx
