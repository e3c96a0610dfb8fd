#pragma once

#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Where some buffers' rows are, and which are current. Instructions that were lowered in one state are right whenever
/// it holds again.
class memory_snapshot {
 public:
  memory_snapshot() = default;

  explicit memory_snapshot(std::span<storage* const> buffers) {
    for (storage* buffer : buffers) {
      buffers_.push_back({buffer, buffer->scratch_serial, buffer->zero(), {}});
      for_each_extent(buffers_.back(), [&](extent& place) {
        extents_.push_back({&place, place.data, place.window, place.valid, place.packed});
      });
    }
  }

  /// From now on it says nothing of a buffer's rows in that memory.
  void leave_out(const storage& buffer, const device_memory& memory) {
    std::ranges::find(buffers_, &buffer, &buffer_state::buffer)->left_out.push_back(&memory);
    const replica* const at = buffer.find_replica(&memory);
    std::erase_if(extents_, [at](const extent_state& each) { return each.place->at == at; });
  }

  [[nodiscard]] bool holds_for(std::span<storage* const> buffers) const {
    if (buffers.size() != buffers_.size()) return false;
    bool holds = true;
    auto known = extents_.begin();
    for (std::size_t i = 0; i < buffers.size() && holds; ++i) {
      holds = buffers[i] == buffers_[i].buffer && buffers[i]->scratch_serial == buffers_[i].serial &&
              buffers[i]->zero() == buffers_[i].zero;
      if (!holds) break;
      for_each_extent(buffers_[i], [&](const extent& place) {
        holds = holds && known != extents_.end() && known->describes(place);
        if (holds) ++known;
      });
    }
    return holds && known == extents_.end();
  }

  /// Puts the state in place, and keeps nothing of use. Its extents still exist. Any newer ones are left empty.
  void move_into_place() noexcept {
    for (buffer_state& each : buffers_) {
      each.buffer->swap_zero(each.zero);
      for_each_extent(each, [](extent& place) {
        place.valid.clear();
        place.packed.clear();
      });
    }
    for (extent_state& each : extents_) {
      std::swap(each.place->valid, each.valid);
      std::swap(each.place->packed, each.packed);
    }
  }

  friend bool operator==(const memory_snapshot&, const memory_snapshot&) = default;

 private:
  struct buffer_state {
    storage* buffer = nullptr;
    std::uint64_t serial = 0;  // New scratch may have the address of old.
    range_set zero;
    std::vector<const device_memory*> left_out;

    friend bool operator==(const buffer_state&, const buffer_state&) = default;
  };

  struct extent_state {
    extent* place = nullptr;
    std::byte* data = nullptr;
    range window;
    range_set valid;
    std::vector<packed_rows> packed;

    [[nodiscard]] bool describes(const extent& live) const {
      return place == &live && data == live.data && window == live.window && valid == live.valid &&
             packed == live.packed;
    }

    friend bool operator==(const extent_state&, const extent_state&) = default;
  };

  template <class Visit>
  static void for_each_extent(const buffer_state& of, Visit visit) {
    for (const auto& at : of.buffer->replicas()) {
      if (std::ranges::count(of.left_out, at->memory.get()) > 0) continue;
      for (const auto& place : at->extents) visit(*place);
    }
  }

  std::vector<buffer_state> buffers_;
  std::vector<extent_state> extents_;
};

}  // namespace yoke::detail
