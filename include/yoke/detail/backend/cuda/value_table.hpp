#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The values that users' set-ups have made for one device or one stream, such as library handles.
class value_table {
 public:
  /// The value for `key`, from `make` the first time. Other threads wait for it, and `make` may ask for other keys.
  template <class Make>
  void* find_or_make(const std::shared_ptr<const void>& key, Make make) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const entry& known) { return known.key.lock() == key; });
    if (found != entries_.end()) return found->value.get();
    // A body holds its keys until its items have ended, so nothing in flight uses these.
    std::erase_if(entries_, [](const entry& known) { return known.key.expired(); });
    std::shared_ptr<void> value = make();
    return entries_.emplace_back(entry{key, std::move(value)}).value.get();
  }

  /// Call it with the GPU current. The latest goes first, since it may refer to the others.
  void clear() {
    while (!entries_.empty()) entries_.pop_back();
  }

 private:
  struct entry {
    std::weak_ptr<const void> key;
    std::shared_ptr<void> value;
  };

  std::recursive_mutex mutex_;
  std::vector<entry> entries_;
};

}  // namespace yoke::detail
