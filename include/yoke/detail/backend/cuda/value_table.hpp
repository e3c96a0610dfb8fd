#pragma once

#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace yoke::detail {

/// The values that users' set-ups have made for one device or one stream, such as library handles.
class value_table {
 public:
  /// The value for `key`, from `make` the first time. Only threads that want the same key wait for it, since `make`
  /// may ask for other keys, or run a graph that does.
  template <class Make>
  void* find_or_make(const std::shared_ptr<const void>& key, Make make) {
    std::unique_lock lock(mutex_);
    while (is_being_made(key)) {
      if (find(being_made_, key)->maker == std::this_thread::get_id()) throw error("a set-up asks for its own value");
      lock.unlock();
      await_maker(key);
      lock.lock();
    }
    if (const auto found = find(made_, key); found != made_.end()) return found->value.get();
    // A body holds its keys until its items have ended, so nothing in flight uses these.
    std::erase_if(made_, [](const entry& known) { return known.key.expired(); });
    const auto own = being_made_.insert(being_made_.end(), {key, nullptr, std::this_thread::get_id()});
    lock.unlock();
    try {
      own->value = make();
    } catch (...) {
      lock.lock();
      being_made_.erase(own);
      maker_ended_.notify_all();
      throw;
    }
    lock.lock();
    made_.splice(made_.end(), being_made_, own);
    maker_ended_.notify_all();
    return own->value.get();
  }

  /// Call it with the GPU current. The latest goes first, since it may refer to the others.
  void clear() {
    while (!made_.empty()) made_.pop_back();
  }

 private:
  struct entry {
    std::weak_ptr<const void> key;
    std::shared_ptr<void> value;
    std::thread::id maker;
  };

  static std::list<entry>::iterator find(std::list<entry>& entries, const std::shared_ptr<const void>& key) {
    return std::ranges::find_if(entries, [&](const entry& known) { return known.key.lock() == key; });
  }

  bool is_being_made(const std::shared_ptr<const void>& key) { return find(being_made_, key) != being_made_.end(); }

  void await_maker(const std::shared_ptr<const void>& key) {
    const blocked_scope blocked;  // The maker may need this body's partition, which is taken back with no lock held.
    std::unique_lock lock(mutex_);
    maker_ended_.wait(lock, [&] { return !is_being_made(key); });
  }

  std::mutex mutex_;
  std::condition_variable maker_ended_;
  std::list<entry> being_made_;
  std::list<entry> made_;
};

}  // namespace yoke::detail
