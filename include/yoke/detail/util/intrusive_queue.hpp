#pragma once

#include <utility>

namespace yoke::detail {

template <class Item>
class intrusive_queue;

/// The base of what can stand in an intrusive_queue, in one at a time.
template <class Item>
class queue_link {
 public:
  [[nodiscard]] bool is_queued() const { return is_queued_; }

 private:
  friend Item;
  friend intrusive_queue<Item>;

  queue_link() = default;

  Item* next_ = nullptr;
  bool is_queued_ = false;
};

/// Owns nothing and allocates nothing, so work can be passed on and drained when the host is out of memory.
template <class Item>
class intrusive_queue {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] Item& front() const { return *first_; }

  void push_back(Item& item) noexcept {
    link(item, nullptr);
    (empty() ? first_ : last_->next_) = &item;
    last_ = &item;
  }

  void push_front(Item& item) noexcept {
    link(item, first_);
    if (empty()) last_ = &item;
    first_ = &item;
  }

  /// Null when it is empty.
  Item* pop_front() noexcept {
    if (empty()) return nullptr;
    first_->is_queued_ = false;
    return std::exchange(first_, first_->next_);
  }

 private:
  static void link(Item& item, Item* next) {
    item.next_ = next;
    item.is_queued_ = true;
  }

  Item* first_ = nullptr;
  Item* last_ = nullptr;
};

}  // namespace yoke::detail
