#pragma once

#include <yoke/detail/util/printable.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace yoke::detail {

constexpr std::uint64_t mix_in(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
  return hash ^ (hash >> 29U);
}

/// Facts on which the ranks must agree. They are hashed, and spelt out only to say where they differ.
class fingerprint {
 public:
  explicit fingerprint(bool spelt = false) : spelt_(spelt) {}

  [[nodiscard]] bool spelt() const { return spelt_; }
  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  [[nodiscard]] const std::vector<std::string>& statements() const { return statements_; }

  /// One fact, from words and numbers.
  template <class... Parts>
  void add(const Parts&... parts) {
    if (spelt_) statements_.emplace_back();
    (append(parts), ...);
  }

 private:
  void append(std::string_view words) {
    for (const char letter : words) hash_ = mix_in(hash_, static_cast<unsigned char>(letter));
    if (spelt_) statements_.back() += printable(words);
  }

  void append(std::uint64_t number) {
    hash_ = mix_in(hash_, number);
    if (spelt_) statements_.back() += std::to_string(number);
  }

  bool spelt_;
  std::uint64_t hash_ = 0;
  std::vector<std::string> statements_;
};

}  // namespace yoke::detail
