#pragma once

#include <yoke/config.hpp>

#include <bit>
#include <cstdint>
#include <type_traits>

namespace yoke::detail {

/// Divides by a multiplication and a shift (Granlund and Montgomery, 1994). A GPU has no instruction for division, and
/// a CPU's is slow. Neither the divisor nor the numbers may have the word's top bit.
template <class Word>
class fixed_divisor {
 public:
  explicit fixed_divisor(Word by = 1)
      : divisor_(by),
        shift_(static_cast<unsigned>(std::bit_width(by - 1))),
        multiplier_(static_cast<Word>((((two_words{1} << shift_) - by) << bits) / by + 1)) {}

  [[nodiscard]] YOKE_HD Word divisor() const { return divisor_; }

  [[nodiscard]] YOKE_HD Word quotient(Word number) const {
    return (static_cast<Word>(two_words{number} * multiplier_ >> bits) + number) >> shift_;
  }

 private:
  static constexpr unsigned bits = 8 * sizeof(Word);
  using two_words = std::conditional_t<bits == 32, std::uint64_t, __uint128_t>;

  Word divisor_;
  unsigned shift_;
  Word multiplier_;
};

}  // namespace yoke::detail
