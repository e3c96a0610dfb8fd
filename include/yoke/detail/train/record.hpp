#pragma once

#include <yoke/detail/util/finite.hpp>
#include <yoke/error.hpp>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

// The fields of a checkpoint: little-endian 64-bit integers and doubles, and strings of bytes that follow their length.
namespace yoke::detail {

static_assert(std::endian::native == std::endian::little && std::numeric_limits<float>::is_iec559,
              "checkpoints hold numbers as they lie in a little-endian IEEE 754 memory");

class record_writer {
 public:
  void count(std::uint64_t value) { append(&value, sizeof value); }
  void real(double value) { append(&value, sizeof value); }

  void text(std::string_view value) {
    count(value.size());
    bytes_ += value;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void append(const void* from, std::size_t bytes) { bytes_.append(static_cast<const char*>(from), bytes); }

  std::string bytes_;
};

/// It allocates nothing, whatever size a field declares.
class record_reader {
 public:
  /// Errors start with `source`.
  record_reader(std::string_view bytes, std::string source) : left_(bytes), source_(std::move(source)) {}

  std::uint64_t count() { return take_as<std::uint64_t>(); }

  double real() {
    const auto value = take_as<double>();
    if (!is_finite(value)) fail("damaged: it holds a number that is not finite");
    return value;
  }

  double amount() {
    const double value = real();
    if (value < 0) fail("damaged: it holds a negative number where none can be");
    return value;
  }

  std::string_view text() { return take(count()); }

  void expect_end() const {
    if (!left_.empty()) fail("damaged: there is more after its last field");
  }

  [[noreturn]] void fail(const std::string& cause) const { throw error(source_ + ": " + cause); }

 private:
  std::string_view take(std::uint64_t bytes) {
    if (bytes > left_.size()) fail("damaged: it ends inside a field");
    const std::string_view taken = left_.substr(0, bytes);
    left_.remove_prefix(taken.size());
    return taken;
  }

  template <class T>
  T take_as() {
    T value{};
    const std::string_view bytes = take(sizeof value);
    std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  std::string_view left_;
  std::string source_;
};

}  // namespace yoke::detail
