#pragma once

#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <unordered_set>
#include <vector>

namespace yoke::detail {

/// How far eviction may go. A guest is an extent that is not a home.
enum class victims : std::uint8_t { idle_guests, guests, any };

/// Which extent to evict next from one memory. Guests go first, and homes last: under plain LRU a repeated sweep would
/// never find its rows.
class eviction_order {
 public:
  struct victim {
    storage* buffer = nullptr;
    extent* place = nullptr;  ///< Null when there is none.
  };

  /// The buffers that may be evicted are others, or one of them has gone.
  void start_over() noexcept {
    is_listed_ = false;
    next_.clear();
  }

  /// It has got an extent in this memory.
  void note_holder(storage& buffer) {
    if (is_listed_ && listed_.insert(&buffer).second) holders_.push_back(&buffer);
  }

  /// The extents of `spared` stay.
  victim next(const device_memory& memory, std::span<storage* const> buffers, victims furthest,
              std::span<const operand> spared) {
    const auto may_go = [&](const extent& place) {
      return !place.leaving && &place != place.at->lent && rank_of(place) <= furthest &&
             std::ranges::find(spared, &place, &operand::place) == spared.end();
    };
    for (; !next_.empty(); next_.pop_back()) {
      if (is_as_it_was(next_.back(), memory) && may_go(*next_.back().place)) break;
    }
    if (next_.empty()) search(memory, buffers, may_go);
    return next_.empty() ? victim{} : victim{next_.back().buffer, next_.back().place};
  }

 private:
  struct candidate {
    storage* buffer;
    extent* place;  // It may have been freed.
    range window;
    std::tuple<victims, std::uint64_t, std::size_t, std::uint64_t> key;  // Rank, last use, and which came first.
  };

  static victims rank_of(const extent& place) {
    if (place.home) return victims::any;
    return place.users > 0 ? victims::guests : victims::idle_guests;
  }

  static bool is_as_it_was(const candidate& known, const device_memory& memory) {
    const replica* at = known.buffer->find_replica(&memory);
    bool is_there = false;
    if (at == nullptr) return false;
    at->extents.for_each_overlapping(known.window,
                                     [&](const extent& place) { is_there = is_there || &place == known.place; });
    return is_there && rank_of(*known.place) <= std::get<0>(known.key) &&
           known.place->last_used == std::get<1>(known.key) && known.place->number == std::get<3>(known.key);
  }

  /// A few buffers all stay listed, in the order of the graph.
  void list_holders(const device_memory& memory, std::span<storage* const> buffers) {
    if (!is_listed_) {
      holders_.assign(buffers.begin(), buffers.end());
      listed_ = {buffers.begin(), buffers.end()};
      is_listed_ = true;
    }
    if (holders_.size() <= tuning::victims_divisor) return;
    std::erase_if(holders_, [&](storage* buffer) {
      const replica* at = buffer->find_replica(&memory);
      return (at == nullptr || at->extents.empty()) && listed_.erase(buffer) > 0;
    });
  }

  template <class MayGo>
  void search(const device_memory& memory, std::span<storage* const> buffers, MayGo may_go) {
    list_holders(memory, buffers);
    for (std::size_t i = 0; i < holders_.size(); ++i) {
      const replica* at = holders_[i]->find_replica(&memory);
      if (at == nullptr) continue;
      for (const auto& place : at->extents) {
        if (may_go(*place)) {
          next_.push_back(
              {holders_[i], place.get(), place->window, {rank_of(*place), place->last_used, i, place->number}});
        }
      }
    }
    const auto kept =
        next_.begin() + static_cast<std::ptrdiff_t>(std::min(next_.size(), next_.size() / tuning::victims_divisor + 1));
    std::ranges::partial_sort(next_, kept, {}, &candidate::key);
    next_.erase(kept, next_.end());
    std::ranges::reverse(next_);
  }

  bool is_listed_ = false;
  std::vector<storage*> holders_;
  std::unordered_set<storage*> listed_;  // The same.
  std::vector<candidate> next_;          // The first to go is last.
};

}  // namespace yoke::detail
