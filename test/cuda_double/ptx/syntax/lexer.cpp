#include "lexer.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <string>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_name_part(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

template <class Number, class... Base>
Number parse(std::string_view digits, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base...);
  if (error != std::errc{} || end != digits.end()) unsupported("the number '" + std::string(digits) + "'");
  return value;
}

bool has_prefix(std::string_view text, std::string_view letters) {
  return text.size() > 2 && text[0] == '0' && letters.find(text[1]) != std::string_view::npos;
}

std::uint64_t parse_integer(std::string_view text) {
  if (text.ends_with('U')) text.remove_suffix(1);
  if (has_prefix(text, "xX")) return parse<std::uint64_t>(text.substr(2), 16);
  if (has_prefix(text, "bB")) return parse<std::uint64_t>(text.substr(2), 2);
  return parse<std::uint64_t>(text, text.starts_with('0') ? 8 : 10);
}

std::uint64_t bits_of(double value, unsigned bits) {
  return bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value)) : std::bit_cast<std::uint64_t>(value);
}

}  // namespace

bool lexer::at_number() const { return token_ == "-" || (!done() && is_digit(token_.front())); }

std::string_view lexer::take() {
  if (done()) unsupported("PTX that ends early");
  const std::string_view taken = token_;
  advance();
  return taken;
}

bool lexer::take_if(std::string_view wanted) {
  if (token_ != wanted) return false;
  advance();
  return true;
}

void lexer::expect(std::string_view wanted) {
  if (!take_if(wanted)) unsupported("'" + std::string(token_) + "' in place of '" + std::string(wanted) + "'");
}

std::uint64_t lexer::take_number(unsigned float_bits) {
  const bool negative = take_if("-");
  const std::string_view text = take();
  if (has_prefix(text, "fF")) return parse<std::uint64_t>(text.substr(2), 16) ^ (negative ? 1U << 31U : 0U);
  const double sign = negative ? -1 : 1;
  if (has_prefix(text, "dD")) {
    return bits_of(sign * std::bit_cast<double>(parse<std::uint64_t>(text.substr(2), 16)), float_bits);
  }
  if (text.find('.') != std::string_view::npos) return bits_of(sign * parse<double>(text), float_bits);
  return negative ? 0 - parse_integer(text) : parse_integer(text);
}

std::string_view lexer::take_until(char end) {
  const std::string_view text(token_.begin(), rest_.end());
  const std::size_t length = std::min(text.find(end), text.size());
  rest_ = text.substr(std::min(length + 1, text.size()));
  advance();
  return text.substr(0, length);
}

std::string_view lexer::take_block() {
  const auto* const begin = token_.end();
  expect("{");
  for (int depth = 1;;) {
    const std::string_view token = take();
    if (token == "{") ++depth;
    if (token == "}" && --depth == 0) return {begin, token.begin()};
  }
}

void lexer::advance() {
  skip_blanks_and_comments();
  token_ = rest_.substr(0, token_length());
  rest_.remove_prefix(token_.size());
}

void lexer::skip_blanks_and_comments() {
  for (;;) {
    while (!rest_.empty() && rest_.front() <= ' ') rest_.remove_prefix(1);
    if (!rest_.starts_with("//") && !rest_.starts_with("/*")) return;
    const std::string_view closer = rest_[1] == '/' ? "\n" : "*/";
    const std::size_t end = rest_.find(closer, 2);
    rest_.remove_prefix(end == std::string_view::npos ? rest_.size() : end + closer.size());
  }
}

std::size_t lexer::token_length() const {
  if (rest_.empty()) return 0;
  const char first = rest_.front();
  if (first == '"') return std::min(rest_.find('"', 1), rest_.size() - 1) + 1;
  if (first != '.' && !is_name_part(first)) return 1;
  std::size_t length = 1;
  while (length < rest_.size()) {
    const char next = rest_[length];
    const bool continues = is_name_part(next) || (is_digit(first) && next == '.') || (first == '.' && next == ':');
    if (!continues) break;
    ++length;
  }
  return length;
}

}  // namespace cuda_double::ptx
