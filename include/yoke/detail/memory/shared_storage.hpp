#pragma once

#include <yoke/detail/memory/borrowed_memory.hpp>
#include <yoke/detail/memory/host_region.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/sync/reentrant_lock.hpp>
#include <yoke/detail/util/handles.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace yoke::detail {

class row_directory;

/// The storage behind every buffer and scalar: runs and the user's threads take turns on it.
class shared_storage : public storage {
 public:
  enum class phase : std::uint8_t {
    between_epochs,
    constant,  ///< In an epoch that leaves the host's copy whole and unchanged.
    changing,
  };

  /// Which rank has which rows. Null while every rank has them all, as a lone process does.
  std::shared_ptr<row_directory> directory;
  /// How often the user has written it since the ranks last compared notes.
  std::size_t rewrites = 0;

  using storage::storage;

  static shared_storage& of(storage& base) { return static_cast<shared_storage&>(base); }

  [[nodiscard]] reentrant_lock& user() { return user_; }
  [[nodiscard]] host_region& region() { return region_; }
  [[nodiscard]] bool in_epoch() const { return phase_ != phase::between_epochs; }
  void enter(phase next) { phase_.store(next, std::memory_order_release); }

  /// Between epochs, any run may evict the buffer, whoever holds its lock. This keeps that off. Hold it briefly.
  [[nodiscard]] std::unique_lock<std::mutex> hold_still() { return std::unique_lock(placement_); }

  /// Waits for any run on another thread to end. Empty when the lock's holder is waiting for this body.
  [[nodiscard]] std::unique_lock<reentrant_lock> await_lock() {
    if (!user_.held_above(body_owner)) return std::unique_lock(user_);
    if (in_epoch())
      throw error("a body used a buffer or scalar of its own run directly; declare an access and use its view");
    return {};
  }

  /// The right to touch the buffer between its epochs.
  struct contents_guard {
    std::unique_lock<reentrant_lock> own;
    std::unique_lock<std::mutex> steady;
  };

  [[nodiscard]] contents_guard lock_contents() { return {await_lock(), hold_still()}; }

  void require_whole() const {
    if (!directory) return;
    throw error("a buffer of " + std::to_string(rows()) +
                " rows is spread over the ranks; use the MPI executor's gather, read_local or write_local");
  }

  /// The user is about to replace all of it.
  void mark_rewritten() { mark_rewritten(all()); }

  [[nodiscard]] std::byte* read_on_host() { return read_on_host(all()); }
  [[nodiscard]] std::byte* write_on_host() { return write_on_host(all()); }

  /// These two return the first of the rows.
  [[nodiscard]] std::byte* read_on_host(range part) {
    require_inside(part);
    if (phase_ == phase::constant && user_.held_above(body_owner) && !directory) return hand_out(part);
    const auto mine = lock_contents();
    require_whole();
    fetch_for_user(part);
    note_host_read();
    return hand_out(part);
  }

  [[nodiscard]] std::byte* write_on_host(range part) {
    require_inside(part);
    const auto mine = lock_contents();
    require_whole();
    fetch_for_user(part);
    mark_rewritten(part);
    return hand_out(part);
  }

  /// Unlike write_on_host(), it fetches nothing, so it also restores what a failed device has lost.
  void replace_contents(const void* source) {
    const auto mine = lock_contents();
    mark_rewritten();
    std::copy_n(static_cast<const std::byte*>(source), host().bytes, host().data);
  }

  /// Outside a run, lent memory is the truth: its owner may have changed it, and must find it current.
  void catch_up_with_owner() {
    if (!with_its_owner()) return;
    const auto steady = hold_still();
    take_from_owner(*this);
  }
  void begin_run() noexcept { ++runs_; }
  void end_run() noexcept { --runs_; }

  /// The caller holds both locks.
  void exchange_with(shared_storage& other) {
    const std::scoped_lock steady(placement_, other.placement_);
    const bool is_on_gpu = lent_extent() != nullptr || other.lent_extent() != nullptr;
    if (is_on_gpu || with_its_owner() || other.with_its_owner()) {
      for (shared_storage* each : {this, &other}) each->fetch_for_user(all());
      for (shared_storage* each : {this, &other}) each->mark_host_written();
    }
    if (is_on_gpu) {  // The replicas stay, since one of them has the user's memory.
      std::swap_ranges(host().data, host().data + host().bytes, other.host().data);
    } else {
      swap_contents(other);
    }
    if (!borrowed() && !other.borrowed()) follow_swapped_memory(other);
    for (shared_storage* each : {this, &other}) each->region_.note_writer();
    directory.swap(other.directory);
    std::swap(rewrites, other.rewrites);
    for (shared_storage* each : {this, &other}) {
      if (each->with_its_owner()) return_to_owner(*each);
    }
  }

 private:
  [[nodiscard]] bool with_its_owner() const { return borrowed() && runs_ == 0; }

  void fetch_for_user(range part) {
    if (lent_extent() != nullptr && with_its_owner()) drop_copies_of_lent_rows(*this);
    fetch_to_host(part);
  }

  void require_inside(range part) const {
    if (part.begin <= part.end && part.end <= rows()) return;
    throw error("rows " + to_text(part) + " are not in a buffer of " + std::to_string(rows()) + " rows");
  }

  void mark_rewritten(range part) {
    mark_host_written(part);
    directory.reset();
    ++rewrites;
    if (borrowed()) region_.note_writer();  // The lender may be a buffer with copies on devices.
  }

  [[nodiscard]] std::byte* hand_out(range part) {
    region_.publish();
    return host().data + bytes_of({0, part.begin});
  }

  void follow_swapped_memory(shared_storage& other) {
    const bool was_published = region_.withdraw();
    if (other.region_.withdraw()) region_.publish();
    if (was_published) other.region_.publish();
  }

  std::size_t runs_ = 0;  // A run's predicate may start another.
  reentrant_lock user_;
  host_region region_{*this};
  std::mutex placement_;
  std::atomic<phase> phase_{phase::between_epochs};
};

inline std::size_t checked_bytes(shape size, std::size_t element_bytes) {
  constexpr auto most = static_cast<std::size_t>(PTRDIFF_MAX);
  const std::size_t most_elements = most / element_bytes;
  if (size.rows > most || size.columns > most_elements ||
      (size.columns != 0 && size.rows > most_elements / size.columns)) {
    throw error("a buffer of " + std::to_string(size.rows) + " rows and " + std::to_string(size.columns) +
                " columns overflows the address space");
  }
  return size.rows * size.columns * element_bytes;
}

inline shape borrowed_shape(std::size_t elements, std::size_t columns) {
  if (columns == 0 || elements % columns != 0)
    throw error("cannot borrow " + std::to_string(elements) + " elements as rows of " + std::to_string(columns));
  return {elements / columns, columns};
}

/// Over memory whose address the user has.
inline std::shared_ptr<shared_storage> storage_over(shape size, std::size_t element_bytes, host_block memory) {
  auto made = std::make_shared<shared_storage>(size, element_bytes, std::move(memory), false);
  made->region().publish();
  return made;
}

/// Over the user's memory at `data`, on the same GPU as `beside`.
inline std::shared_ptr<shared_storage> storage_over(shape size, std::size_t element_bytes,
                                                    const std::shared_ptr<gpu_memory>& beside, std::byte* data) {
  auto made = std::make_shared<shared_storage>(size, element_bytes,
                                               host_block::zeroed(checked_bytes(size, element_bytes)), false);
  made->set_lent_extent(beside, 0, data);
  take_from_owner(*made);
  made->region().publish();
  return made;
}

inline std::shared_ptr<shared_storage> zeroed_storage(shape size, std::size_t element_bytes) {
  return std::make_shared<shared_storage>(size, element_bytes, host_block::zeroed(checked_bytes(size, element_bytes)),
                                          true);
}

inline std::shared_ptr<shared_storage> zeroed_grid(std::size_t rows, std::size_t lines, std::size_t depth,
                                                   std::size_t element_bytes) {
  if (depth > UINT32_MAX)
    throw error("a buffer's depth of " + std::to_string(depth) + " is too large; was it negative?");
  auto made = zeroed_storage({rows, checked_bytes({lines, depth}, 1)}, element_bytes);
  made->depth = static_cast<std::uint32_t>(depth);
  return made;
}

}  // namespace yoke::detail
