#include "races.hpp"

#include <algorithm>
#include <array>

namespace cuda_double {
namespace {

constexpr std::array touch_kinds{touch_kind::read, touch_kind::write, touch_kind::atomic, touch_kind::atomic_read};

bool commute(touch_kind a, touch_kind b) {
  if (a == touch_kind::write || b == touch_kind::write) return false;
  return a == b || a == touch_kind::atomic_read || b == touch_kind::atomic_read;
}

/// One list, in a sweep over both from low addresses to high.
class sweep {
 public:
  explicit sweep(std::span<const touch> touches) : left_(touches) {}

  [[nodiscard]] bool finished() const { return left_.empty(); }
  [[nodiscard]] bool comes_before(const sweep& other) const {
    return other.finished() || (!finished() && left_.front().begin <= other.left_.front().begin);
  }

  const touch& pass() {
    const touch& passed = left_.front();
    left_ = left_.subspan(1);
    address& reach = reach_.at(static_cast<std::size_t>(passed.kind));
    reach = std::max(reach, passed.begin + passed.bytes);
    return passed;
  }

  /// For a touch that begins no lower than any passed so far.
  [[nodiscard]] bool conflicts_with(const touch& other) const {
    return other.bytes > 0 && std::ranges::any_of(touch_kinds, [&](touch_kind kind) {
             return other.begin < reach_.at(static_cast<std::size_t>(kind)) && !commute(kind, other.kind);
           });
  }

 private:
  std::span<const touch> left_;
  std::array<address, touch_kinds.size()> reach_{};  // By kind: the highest end among the touches passed.
};

}  // namespace

bool conflict(std::span<const touch> first, std::span<const touch> second) {
  if (first.empty() || second.empty()) return false;
  sweep a(first);
  sweep b(second);
  while (!a.finished() || !b.finished()) {
    if (a.comes_before(b) ? b.conflicts_with(a.pass()) : a.conflicts_with(b.pass())) return true;
  }
  return false;
}

void vector_clock::raise(std::size_t queue, std::uint64_t count) {
  if (queue >= counts_.size()) counts_.resize(queue + 1);
  counts_[queue] = std::max(counts_[queue], count);
}

void vector_clock::join(const vector_clock& other) {
  if (other.counts_.size() > counts_.size()) counts_.resize(other.counts_.size());
  for (std::size_t queue = 0; queue < other.counts_.size(); ++queue) {
    counts_[queue] = std::max(counts_[queue], other.counts_[queue]);
  }
}

}  // namespace cuda_double
