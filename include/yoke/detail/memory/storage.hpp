#pragma once

#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/memory/device_memory.hpp>
#include <yoke/detail/memory/host_block.hpp>
#include <yoke/detail/memory/replica.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/region/range_set.hpp>
#include <yoke/detail/region/window.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A buffer's bytes, and the map of which memory holds which of its rows.
class storage : public std::enable_shared_from_this<storage> {
 public:
  /// Of a 3-D grid, whose columns are lines of this many elements.
  std::uint32_t depth = 1;
  /// Not zero for a buffer that holds only copies of another's bytes, and so is never saved.
  std::uint64_t scratch_serial = 0;
  /// False for partial minima and the like, whose rows in zero() hold another identity, on the host too.
  bool starts_from_zero = true;

  storage(shape size, std::size_t element_bytes, host_block host, bool is_zero)
      : size_(size), element_bytes_(element_bytes), row_bytes_(size.columns * element_bytes), host_(std::move(host)) {
    replica& on_host = *replicas_.emplace_back(std::make_unique<replica>());
    on_host.extents.insert(std::make_unique<extent>(extent{&on_host, all(), host_.data, range_set(all())}));
    if (is_zero) zero_.insert(all());
  }
  storage(const storage&) = delete;
  storage& operator=(const storage&) = delete;
  ~storage() { drop_device_copies(); }

  [[nodiscard]] std::size_t rows() const { return size_.rows; }
  [[nodiscard]] std::size_t columns() const { return size_.columns; }
  [[nodiscard]] std::size_t element_bytes() const { return element_bytes_; }
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] range all() const { return {0, size_.rows}; }
  [[nodiscard]] std::size_t bytes_of(range window) const { return window.size() * row_bytes_; }
  [[nodiscard]] bool borrowed() const { return !host_.owner || lent_ != nullptr; }
  /// The GPU memory that it borrows, if any: a home for all the rows, which is outside the budget and never evicted.
  [[nodiscard]] extent* lent_extent() const { return lent_; }
  [[nodiscard]] bool is_lent_in(const device_memory* memory) const {
    return lent_ != nullptr && lent_->at->memory.get() == memory;
  }

  [[nodiscard]] host_block& host() { return host_; }
  [[nodiscard]] extent& host_extent() const { return replicas_.front()->extents.back(); }
  [[nodiscard]] bool current_on_host() const { return host_extent().valid.covers(all()); }
  /// The host's replica comes first.
  [[nodiscard]] const std::vector<std::unique_ptr<replica>>& replicas() const { return replicas_; }
  /// Rows known to be zero, which a device fills rather than copies.
  [[nodiscard]] const range_set& zero() const { return zero_; }
  /// How often the user has rewritten the buffer, or most of it.
  [[nodiscard]] std::uint64_t host_writes() const { return host_writes_; }
  /// Grows whenever the contents may have changed.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  void note_change() { ++version_; }
  /// Whether the user has ever read it on the host.
  [[nodiscard]] bool is_read_by_host() const { return is_read_by_host_; }
  void note_host_read() { is_read_by_host_ = true; }
  [[nodiscard]] std::uint64_t epochs() const { return epochs_; }
  void count_epoch() { ++epochs_; }

  [[nodiscard]] std::byte* address(const extent& place, std::size_t row) const {
    return place.data + position_in(place.window, row, rows()) * row_bytes_;
  }

  [[nodiscard]] replica* find_replica(const device_memory* memory) const {
    const auto found = std::ranges::find(replicas_, memory, [](const auto& at) { return at->memory.get(); });
    return found == replicas_.end() ? nullptr : found->get();
  }

  replica& replica_on(const std::shared_ptr<device_memory>& memory, std::size_t device) {
    if (replica* found = find_replica(memory.get())) return *found;
    return *replicas_.emplace_back(std::make_unique<replica>(replica{memory, device, {}, {}, {}}));
  }

  /// Null when the memory has no room.
  extent* add_extent(replica& at, range window) {
    auto added = std::make_unique<extent>(extent{&at, window, nullptr, {}, 0, epochs_, ++extents_made_});
    at.extents.prepare_to_insert();
    if (at.ticket == 0) at.ticket = at.memory->admit(weak_from_this());
    added->data = at.memory->allocate(bytes_of(window));  // Last, so that no throw can leak it.
    if (added->data != nullptr) return &at.extents.insert(std::move(added));
    if (!at.has_allocations()) at.memory->dismiss(std::exchange(at.ticket, 0));
    return nullptr;
  }

  void remove_extent(extent& place) const {
    replica& at = *place.at;
    at.memory->release(place.data, bytes_of(place.window));
    at.extents.erase(place);
    if (!at.has_allocations()) at.memory->dismiss(std::exchange(at.ticket, 0));
  }

  /// Makes `place` the only holder of `rows`. A throw changes nothing.
  void mark_written(extent& place, range rows) {
    if (simulated_ && !simulated_->is_in_epoch) simulated_.reset();
    bool has_stale = false;  // Mostly it has none, and among many devices looking is what costs.
    for_each_set_besides(place, rows, [&](range_set& stale) {
      if (stale.count(rows) == 0) return;
      stale.prepare_to_erase(rows);
      has_stale = true;
    });
    place.valid.insert(rows);
    ++version_;
    if (has_stale) for_each_set_besides(place, rows, [&](range_set& stale) { stale.erase(rows); });
  }

  void mark_zero(range rows) { zero_.insert(rows); }
  void swap_zero(range_set& rows) noexcept { std::swap(zero_, rows); }

  /// Only for a hidden buffer, whose address nobody has. No command is in flight.
  void move_to_own_pages() {
    if (host_.owns_pages || host_.bytes == 0) return;
    host_block moved = host_block::on_own_pages(host_.bytes);
    std::copy_n(host_.data, host_.bytes, moved.data);
    std::swap(host_, moved);
    host_extent().data = host_.data;
  }

  // The rest is for use between epochs.

  /// Makes the host's copy whole.
  void fetch_to_host() { fetch_to_host(all()); }

  void fetch_to_host(range rows) {
    if (host_extent().valid.covers(rows)) return;
    for (const auto& at : replicas_) {
      if (at->memory) download_from(*at, rows);
    }
    const range_set missing = host_extent().valid.gaps(rows);
    if (!missing.empty()) throw error(loss_message(*missing.begin()));
  }

  /// The host's copy, as it stands, becomes the only one. Device memory is kept for the next upload.
  void mark_host_written() { mark_host_written(all()); }

  void mark_host_written(range rows) {
    mark_written(host_extent(), rows);
    if (2 * rows.size() >= size_.rows) ++host_writes_;
  }

  /// Puts the user's memory at `data` into a device's replica, and takes it out of any other, with its rows.
  void set_lent_extent(const std::shared_ptr<device_memory>& memory, std::size_t device, std::byte* data) {
    replica& at = replica_on(memory, device);
    at.device = device;
    at.home = all();
    if (at.lent != nullptr) return;
    const range_set rows = lent_ != nullptr ? lent_->valid : range_set(all());
    at.lent = &at.extents.insert(
        std::make_unique<extent>(extent{&at, all(), data, rows, 0, epochs_, ++extents_made_, /*home=*/true}));
    if (const extent* const old = std::exchange(lent_, at.lent)) {
      old->at->lent = nullptr;
      old->at->extents.erase(*old);
    }
  }

  /// Saves to the host what only the allocations of `at` hold, and frees them.
  void vacate(replica& at) {
    if (at.lent != nullptr) {
      for (const range rows : at.lent->valid.gaps(all())) download_from(at, rows);
    } else if (scratch_serial == 0) {
      download_from(at, all());
    }
    free_allocations(at);
  }

  /// Vacates and forgets every device replica that `keep` rejects, but for one with the lent extent.
  template <class Keep>
  void keep_replicas(Keep keep) {
    for (std::size_t i = replicas_.size(); i-- > 1;) {
      if (replicas_[i]->lent != nullptr || keep(*replicas_[i])) continue;
      vacate(*replicas_[i]);
      replicas_.erase(replicas_.begin() + static_cast<std::ptrdiff_t>(i));
    }
  }

  /// Simulated epochs change the map but no byte. This takes their changes back, unless they were `owner`'s, or rows
  /// have really been written since. `owner` is null for real devices.
  void undo_other_simulation(const std::shared_ptr<const void>& owner) noexcept {
    if (!simulated_ || (owner && simulated_->owner.lock() == owner)) return;
    for_each_set_besides(host_extent(), all(), [](range_set& stale) { stale.clear(); });
    zero_ = std::move(simulated_->zero);
    host_extent().valid = std::move(simulated_->on_host);
    simulated_.reset();
  }

  /// No real device holds any rows.
  void begin_simulated_epoch(const std::shared_ptr<const void>& owner) {
    if (!simulated_) simulated_ = std::make_unique<simulated_use>(simulated_use{owner, zero_, host_extent().valid});
    simulated_->is_in_epoch = true;
  }

  void end_simulated_epoch() noexcept {
    if (simulated_) simulated_->is_in_epoch = false;
  }

  /// The two have one shape, and no lent extent.
  void swap_contents(storage& other) {
    std::swap(replicas_, other.replicas_);
    std::swap(zero_, other.zero_);
    std::swap(simulated_, other.simulated_);
    std::swap(epochs_, other.epochs_);
    for (storage* each : {this, &other}) {
      ++each->version_;
      for (const auto& at : each->replicas_) {
        if (at->ticket != 0) at->memory->transfer(at->ticket, each->weak_from_this());
        for (const auto& place : at->extents) place->packed.clear();
      }
    }
    if (borrowed() || other.borrowed()) {  // Lent memory stays with its buffer, so its bytes have to move.
      std::swap_ranges(host_.data, host_.data + host_.bytes, other.host_.data);
      std::swap(host_extent().data, other.host_extent().data);
    } else {
      std::swap(host_, other.host_);
    }
  }

  static std::string loss_message(range rows) {
    return "rows " + to_text(rows) + " of a buffer were lost when a device failed" +
           (fork_depth() > 0 ? ", or left on a GPU at a fork" : "") + "; overwrite them to use it again";
  }

 private:
  /// Whose it is, and the map as it was before.
  struct simulated_use {
    std::weak_ptr<const void> owner;
    range_set zero;
    range_set on_host;
    bool is_in_epoch = false;
  };

  /// The rows that are zero, those that each other extent with room for some of `rows` holds, and all that are packed.
  template <class Visit>
  void for_each_set_besides(const extent& place, range rows, Visit visit) {
    visit(zero_);
    for (const auto& at : replicas_) {
      at->extents.for_each_holding(rows, size_.rows, [&](extent& other) {
        if (&other != &place) visit(other.valid);
        for (packed_rows& each : other.packed) visit(each.rows);
      });
    }
  }

  void download_from(const replica& at, range wanted) {
    if (at.memory->lost()) return;
    extent& on_host = host_extent();
    at.extents.for_each_holding(wanted, size_.rows, [&](const extent& place) {
      place.valid.for_each_in(wanted, [&](range held) {
        for (const range rows : on_host.valid.gaps(held)) {
          at.memory->download(host_, address(on_host, rows.begin), address(place, rows.begin), bytes_of(rows));
          on_host.valid.insert(rows);
        }
      });
    });
  }

  void free_allocations(replica& at) const {
    while (at.has_allocations()) remove_extent(&at.extents.back() != at.lent ? at.extents.back() : at.extents.front());
  }

  void drop_device_copies() noexcept {
    for (const auto& at : replicas_) {
      if (!at->memory || !at->has_allocations()) continue;
      free_allocations(*at);
      if (at->memory->used() == 0) at->memory->trim();
    }
  }

  shape size_;
  std::size_t element_bytes_;
  std::size_t row_bytes_;
  host_block host_;
  std::vector<std::unique_ptr<replica>> replicas_;
  extent* lent_ = nullptr;
  range_set zero_;
  std::unique_ptr<simulated_use> simulated_;
  std::uint64_t host_writes_ = 0;
  std::uint64_t version_ = 1;
  std::uint64_t extents_made_ = 0;
  std::uint64_t epochs_ = 0;
  bool is_read_by_host_ = false;
};

}  // namespace yoke::detail
