#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/range.hpp>

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The addresses of a buffer's host memory, or of the GPU memory that it borrows, in a table of the whole process. Two
/// buffers are aliases when their addresses overlap and one of them has a writer, such as a task.
class YOKE_DETAIL_SHARED host_region {
 public:
  explicit host_region(storage& holder) : holder_(&holder) {}
  host_region(const host_region&) = delete;
  host_region& operator=(const host_region&) = delete;
  ~host_region() { withdraw(); }

  /// The user knows where the memory is, and so could borrow it. Until then it needs no place in the table.
  void publish() {
    if (is_listed_ || holder_->host().bytes == 0) return;
    const std::scoped_lock lock(table().mutex);
    if (is_listed_) return;
    const extent* const lent = holder_->lent_extent();  // The GPUs and the host have one address space.
    const auto first = reinterpret_cast<std::uintptr_t>(lent != nullptr ? lent->data : holder_->host().data);
    addresses_ = {first, first + holder_->host().bytes};
    entry_ = table().regions.emplace(key(static_cast<unsigned>(std::bit_width(addresses_.size())), first), this);
    is_listed_ = true;
    warn_aliases();
  }

  /// Returns whether it was published.
  bool withdraw() {
    if (!is_listed_) return false;
    const std::scoped_lock lock(table().mutex);
    table().regions.erase(entry_);
    is_listed_ = may_have_aliases_ = false;
    return true;
  }

  void note_writer() {
    if (has_writer_.exchange(true) || !is_listed_) return;
    const std::scoped_lock lock(table().mutex);
    if (is_listed_) warn_aliases();
  }

  [[nodiscard]] std::vector<std::shared_ptr<storage>> aliases() {
    std::vector<std::shared_ptr<storage>> found;
    if (!may_have_aliases_) return found;
    const std::scoped_lock lock(table().mutex);
    if (!is_listed_) return found;
    for_each_alias([&](const host_region& other) {
      // The room comes first: dropping the last share of a buffer here would need the lock.
      found.emplace_back();
      found.back() = other.holder_->weak_from_this().lock();
      if (!found.back()) found.pop_back();
    });
    may_have_aliases_ = !found.empty();
    return found;
  }

 private:
  /// By the bit width of the length, which bounds how far back an overlapping region can start, and then by address.
  using key = std::pair<unsigned, std::uintptr_t>;

  struct region_table {
    std::mutex mutex;
    std::multimap<key, host_region*> regions;

    region_table() {
      const auto unlock = [] { table().mutex.unlock(); };
      ::pthread_atfork([] { table().mutex.lock(); }, unlock, unlock);
    }
  };

  /// Never destroyed, since a global buffer may outlive any other static.
  static region_table& table() {
    static auto* const all = new region_table;
    return *all;
  }

  template <class Visit>
  void for_each_alias(Visit visit) const {
    const auto& regions = table().regions;
    for (auto group = regions.begin(); group != regions.end();) {
      const unsigned width = group->first.first;
      const std::uintptr_t earliest = addresses_.begin - std::min(addresses_.begin, std::uintptr_t{1} << width);
      const auto last = regions.lower_bound({width, addresses_.end});
      for (auto each = regions.lower_bound({width, earliest}); each != last; ++each) {
        host_region& other = *each->second;
        if (&other != this && overlap(other.addresses_, addresses_) && (has_writer_ || other.has_writer_)) visit(other);
      }
      group = regions.lower_bound({width + 1, 0});
    }
  }

  void warn_aliases() {
    for_each_alias([this](host_region& other) { may_have_aliases_ = other.may_have_aliases_ = true; });
  }

  storage* holder_;
  range addresses_;
  std::multimap<key, host_region*>::iterator entry_;
  std::atomic<bool> is_listed_ = false;
  std::atomic<bool> has_writer_ = false;
  std::atomic<bool> may_have_aliases_ = false;  // Spares nearly every run the table's lock.
};

}  // namespace yoke::detail
