#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace yoke::detail {

YOKE_DETAIL_SHARED inline std::atomic<std::uint64_t> serials_given = 0;

/// No other in the process is equal, and none is zero.
inline std::uint64_t next_serial() { return ++serials_given; }

/// A buffer of offsets or indices, with its type erased.
struct integer_buffer {
  std::shared_ptr<storage> data;
  /// A negative one becomes too large.
  void (*widen)(const std::byte* from, std::size_t count, std::size_t* to) = nullptr;
  bool is_signed = false;
  std::uint64_t digested_version = 0;
  std::uint64_t last_digest = 0;

  template <class T>
  static integer_buffer of(std::shared_ptr<storage> data) {
    const auto widen = [](const std::byte* from, std::size_t count, std::size_t* to) {
      const auto* const values = reinterpret_cast<const T*>(from);
      for (std::size_t i = 0; i < count; ++i) to[i] = static_cast<std::size_t>(+values[i]);
    };
    return {std::move(data), widen, std::is_signed_v<T>};
  }

  // These read the host's copy.
  [[nodiscard]] std::size_t at(std::size_t element) const {
    std::size_t value = 0;
    widen(data->host().data + element * data->element_bytes(), 1, &value);
    return value;
  }

  template <class Visit>
  void for_each(range rows, Visit visit) const {
    std::array<std::size_t, 512> values;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before it is read
    const std::size_t end = rows.end * data->columns();
    for (std::size_t first = rows.begin * data->columns(); first < end; first += values.size()) {
      const std::size_t count = std::min(values.size(), end - first);
      widen(data->host().data + first * data->element_bytes(), count, values.data());
      for (std::size_t i = 0; i < count; ++i) visit(values[i]);
    }
  }

  /// Equal for equal contents.
  [[nodiscard]] std::uint64_t digest() {
    if (std::exchange(digested_version, data->version()) != data->version()) {
      last_digest =
          std::hash<std::string_view>{}({reinterpret_cast<const char*>(data->host().data), data->host().bytes});
    }
    return last_digest;
  }

  [[nodiscard]] std::string text_at(std::size_t element) const {
    return is_signed ? std::to_string(static_cast<std::ptrdiff_t>(at(element))) : std::to_string(at(element));
  }
};

}  // namespace yoke::detail
