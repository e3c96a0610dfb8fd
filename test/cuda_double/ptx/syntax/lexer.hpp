#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cuda_double::ptx {

/// Cuts PTX into names, numbers, strings, single punctuation marks, and modifiers or directives with their dot.
class lexer {
 public:
  explicit lexer(std::string_view text) : rest_(text) { advance(); }

  [[nodiscard]] bool done() const { return token_.empty(); }
  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] bool at_directive() const { return token_.starts_with('.'); }
  [[nodiscard]] bool at_number() const;

  std::string_view take();
  bool take_if(std::string_view wanted);
  void expect(std::string_view wanted);

  /// An integer, perhaps negative, or the bits of a floating-point number that is `float_bits` wide.
  std::uint64_t take_number(unsigned float_bits = 64);
  /// The text up to the next `end`, which is dropped.
  std::string_view take_until(char end);
  /// The text between a brace and its partner.
  std::string_view take_block();

 private:
  void advance();
  void skip_blanks_and_comments();
  [[nodiscard]] std::size_t token_length() const;

  std::string_view token_;
  std::string_view rest_;
};

}  // namespace cuda_double::ptx
