#pragma once

#include <yoke/chunk.hpp>
#include <yoke/detail/backend/cuda/lane.hpp>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace yoke::detail {

/// A user's function that makes a T, or just has an effect. Copies share one identity.
template <class T>
class set_up {
 public:
  explicit set_up(std::function<T(cuda_chunk)> make)
      : make_(std::make_shared<const std::function<T(cuda_chunk)>>(std::move(make))) {}

  /// Its value in `table`. Other streams may use that at once if `shared`, so then the set-up's own work is awaited.
  std::add_lvalue_reference_t<T> value_in(value_table& table, const cuda_chunk& chunk, bool shared) const {
    [[maybe_unused]] void* const value = table.find_or_make(make_, [&] {
      std::shared_ptr<void> made = make_value(chunk);
      if (shared) stream_mark(cuda_lane::of(chunk).health()).drain(chunk.stream());
      return made;
    });
    if constexpr (!std::is_void_v<T>) return *static_cast<T*>(value);
  }

 private:
  [[nodiscard]] std::shared_ptr<void> make_value(const cuda_chunk& chunk) const {
    if constexpr (std::is_void_v<T>) {
      (*make_)(chunk);
      return nullptr;
    } else {
      return std::shared_ptr<T>(new T((*make_)(chunk)));  // Unlike make_shared, this does not move the T.
    }
  }

  std::shared_ptr<const std::function<T(cuda_chunk)>> make_;
};

}  // namespace yoke::detail
