#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace cuda_double::ptx {

/// What one thread holds in a register. The bits above the register's width mean nothing.
using word = std::uint64_t;

constexpr word low_bits(word count) { return count >= 64 ? ~word{0} : (word{1} << count) - 1; }

enum class type_class : std::uint8_t { unsigned_integer, signed_integer, ieee_float, brain_float };

/// One of PTX's fundamental types. Untyped bits and predicates count as unsigned.
class type {
 public:
  constexpr type() = default;
  constexpr type(type_class kind, unsigned bits, unsigned elements = 1)
      : mask_(low_bits(bits)),
        sign_(kind == type_class::signed_integer ? word{1} << (bits - 1) : 0),
        bits_(bits),
        elements_(elements),
        kind_(kind) {}

  /// From a modifier such as ".s32".
  static std::optional<type> named(std::string_view modifier);

  [[nodiscard]] type_class kind() const { return kind_; }
  [[nodiscard]] bool is_signed() const { return kind_ == type_class::signed_integer; }
  [[nodiscard]] bool is_float() const { return kind_ == type_class::ieee_float || kind_ == type_class::brain_float; }
  /// Of one element.
  [[nodiscard]] unsigned bits() const { return bits_; }
  /// 2 for the packed types, such as .f16x2.
  [[nodiscard]] unsigned elements() const { return elements_; }
  [[nodiscard]] unsigned bytes() const { return bits_ * elements_ / 8; }

  /// The value in 64 bits, extended by zeros or by its sign.
  [[nodiscard]] word widen(word value) const { return ((value & mask_) ^ sign_) - sign_; }
  [[nodiscard]] bool less(word a, word b) const { return ((a & mask_) ^ sign_) < ((b & mask_) ^ sign_); }
  /// The bounds of an integer type, widened.
  [[nodiscard]] word lowest() const { return 0 - sign_; }
  [[nodiscard]] word highest() const { return mask_ ^ sign_; }

 private:
  word mask_ = 0;
  word sign_ = 0;
  unsigned bits_ = 0;
  unsigned elements_ = 1;
  type_class kind_ = type_class::unsigned_integer;
};

}  // namespace cuda_double::ptx
