#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "statement.hpp"

// Floating-point numbers as words, and the modifiers that every instruction on them shares.
namespace cuda_double::ptx {

/// For the two types of 16 bits. Packing rounds in the host's current direction.
double unpack_16_bits(const type& t, word bits);
word pack_16_bits(const type& t, long double value);

/// One element of a floating-point type, as an instruction with .ftz, .sat or .relu reads and writes it.
class float_format {
 public:
  struct options {
    bool flushes = false;
    bool saturates = false;
    bool rectifies = false;
  };

  static options take_options(statement& s) { return {s.take(".ftz"), s.take(".sat"), s.take(".relu")}; }

  float_format(const type& t, options chosen) : type_(t), options_(chosen) {}

  [[nodiscard]] const type& element() const { return type_; }

  /// `Number` must hold every value of the type.
  template <class Number>
  [[nodiscard]] Number read(word bits) const {
    bits = flushed(bits);
    if (type_.bits() == 32) return static_cast<Number>(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    return static_cast<Number>(type_.bits() == 64 ? std::bit_cast<double>(bits) : unpack_16_bits(type_, bits));
  }

  template <class Number>
  [[nodiscard]] word write(Number value) const {
    if ((options_.saturates && !(value > 0)) || (options_.rectifies && value < 0)) value = 0;
    if (options_.saturates && value > 1) value = 1;
    if (type_.bits() == 64) return flushed(std::bit_cast<word>(static_cast<double>(value)));
    if (std::isnan(value)) return low_bits(type_.bits() - 1);  // The narrow types have one NaN.
    return flushed(type_.bits() == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                                      : pack_16_bits(type_, value));
  }

  /// With .ftz, a subnormal number becomes a zero of its sign.
  [[nodiscard]] word flushed(word bits) const {
    if (!options_.flushes) return bits;
    const word sign = word{1} << (type_.bits() - 1);
    return (bits & (sign - 1)) >> fraction_bits(type_) == 0 ? bits & sign : bits;
  }

  static unsigned fraction_bits(const type& t) {
    if (t.bits() == 16) return t.kind() == type_class::brain_float ? 7 : 10;
    return t.bits() == 32 ? 23 : 52;
  }

 private:
  type type_;
  options options_;
};

/// Applies `function` to the elements of packed types one by one, and to the words themselves otherwise.
template <class Function>
auto for_each_element(const type& t, Function function) {
  return [packed = t.elements() == 2, function](auto... words) -> word {
    const word low = function(words...);
    return packed ? (function((words >> 16U)...) << 16U) | (low & low_bits(16)) : low;
  };
}

/// Takes .rn, .rz, .rm or .rp, or their forms that round to an integer, and returns what std::fesetround calls it.
int take_rounding(statement& s);
/// Has `inner` round that way.
action rounding_toward(int direction, action inner);

}  // namespace cuda_double::ptx
