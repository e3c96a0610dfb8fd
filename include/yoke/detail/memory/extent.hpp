#pragma once

#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/detail/tuning/memory.hpp>
#include <yoke/detail/util/capacity.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace yoke::detail {

struct replica;

/// Rows whose present contents have been packed for some reader: the rows that it names among them, or its columns.
struct packed_rows {
  std::uint64_t reader = 0;
  range_set rows;
  bool lasts = false;  ///< The reader comes back in every epoch.

  friend bool operator==(const packed_rows&, const packed_rows&) = default;
};

/// Consecutive rows of a buffer in one memory.
struct extent {
  replica* at = nullptr;
  range window;
  std::byte* data = nullptr;
  range_set valid;  ///< The rows that are current once every command issued so far has ended.
  std::size_t users = 0;
  std::uint64_t last_used = 0;  ///< By its storage's count of epochs.
  std::uint64_t number = 0;     ///< Greater for its storage's later ones.
  bool home = false;            ///< Holds the device's share, and is evicted last.
  bool leaving = false;         ///< Evicted: freed when its last user ends.
  /// A write removes its rows from these. They only spare a copy, and are never the source of one.
  std::vector<packed_rows> packed;

  /// When there are too many readers, those of single items are forgotten first.
  range_set& packed_for(std::uint64_t reader, bool lasts) {
    const auto found = std::ranges::find(packed, reader, &packed_rows::reader);
    if (found != packed.end()) {
      found->lasts = found->lasts || lasts;
      return found->rows;
    }
    std::erase_if(packed, [](const packed_rows& each) { return each.rows.empty(); });
    if (packed.size() == tuning::packing::most_readers)
      packed.erase(std::ranges::min_element(packed, {}, &packed_rows::lasts));
    return packed.emplace_back(packed_rows{reader, {}, lasts}).rows;
  }
};

/// A replica's extents. Finding those that hold some rows takes logarithmic time, since a buffer may have many tiles.
class extent_list {
 public:
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }
  [[nodiscard]] bool empty() const { return all_.empty(); }
  [[nodiscard]] std::size_t size() const { return all_.size(); }
  [[nodiscard]] extent& front() const { return *all_.front(); }
  [[nodiscard]] extent& back() const { return *all_.back(); }

  /// insert() then cannot throw.
  void prepare_to_insert() { reserve_one_more(all_); }

  extent& insert(std::unique_ptr<extent> added) {
    const auto next = std::ranges::upper_bound(all_, key_of(added), {}, key_of);
    bounds_ = hull(bounds_, added->window);
    return **all_.insert(next, std::move(added));
  }

  void erase(const extent& place) noexcept {
    auto found = first_from({length_class(place.window), place.window.begin});
    while (found->get() != &place) ++found;
    all_.erase(found);
    if (all_.size() > few) return;
    bounds_ = {};
    for (const auto& each : all_) bounds_ = hull(bounds_, each->window);
  }

  /// Calls `visit` with each whose window overlaps that one, as they are written.
  template <class Visit>
  void for_each_overlapping(range window, Visit visit) const {
    if (all_.size() == 1) {
      if (overlap(all_.front()->window, window)) visit(*all_.front());
      return;
    }
    for (auto group = all_.begin(); group != all_.end();) {
      const unsigned bits = length_class((*group)->window);
      const std::size_t earliest = window.begin - std::min(window.begin, std::size_t{1} << bits);
      for (group = first_from({bits, earliest}); group != all_.end() && key_of(*group) < key(bits, window.end);
           ++group) {
        if (overlap((*group)->window, window)) visit(**group);
      }
      group = first_from({bits + 1, 0});
    }
  }

  /// The same for each that has room for some of `rows`, in a buffer of `all_rows`.
  template <class Visit>
  void for_each_holding(range rows, std::size_t all_rows, Visit visit) const {
    if (!windows_overlap(bounds_, rows, all_rows)) return;
    if (all_.size() <= few) {
      for (const auto& each : all_) {
        if (windows_overlap(each->window, rows, all_rows)) visit(*each);
      }
      return;
    }
    for_each_overlapping(rows, [&](extent& place) { visit(place); });
    for_each_overlapping({rows.begin + all_rows, rows.end + all_rows}, [&](extent& wrapped) {
      if (!overlap(wrapped.window, rows)) visit(wrapped);
    });
  }

 private:
  /// The bit width of the length, which bounds how far back an overlapping window can start, and then the start.
  using key = std::pair<unsigned, std::size_t>;
  using list = std::vector<std::unique_ptr<extent>>;

  static constexpr std::size_t few = 8;

  static unsigned length_class(range window) { return static_cast<unsigned>(std::bit_width(window.size())); }
  static key key_of(const std::unique_ptr<extent>& place) { return {length_class(place->window), place->window.begin}; }
  [[nodiscard]] list::const_iterator first_from(key least) const {
    return std::ranges::lower_bound(all_, least, {}, key_of);
  }

  list all_;
  range bounds_;  // Around all the windows. Each write asks every device, and most have none of its rows.
};

}  // namespace yoke::detail
