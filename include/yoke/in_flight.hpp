#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/error.hpp>

#include <cstddef>
#include <cstdint>

namespace yoke {

/// Lets up to that many epochs of a run overlap. Each task runs its epochs in order, and the data is as if the epochs
/// had run one after another.
class in_flight {
 public:
  explicit in_flight(std::size_t epochs) : epochs_(epochs) {
    if (epochs == 0) throw error("in_flight needs at least one epoch");
    if (epochs > static_cast<std::size_t>(PTRDIFF_MAX)) throw error("in_flight overflows; was it negative?");
  }

  [[nodiscard]] std::size_t epochs() const { return epochs_; }

 private:
  std::size_t epochs_;
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
