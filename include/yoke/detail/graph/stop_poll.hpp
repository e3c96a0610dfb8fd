#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>

namespace yoke::detail {

/// Cuts one thread's indices into blocks, and looks for a stop between them. The loop over a block has no exit, so it
/// vectorises. Blocks are sized by the clock and not by what was learnt, since the indices may have turned costly.
class stop_poll {
 public:
  stop_poll(const std::atomic<bool>& stop, const task& job) : stop_(&stop) { start(job); }

  /// Nothing for an item that has to run to its end.
  static std::optional<stop_poll> of(const instruction& item) {
    if (item.stop == nullptr) return std::nullopt;
    return stop_poll(*item.stop, *item.job);
  }

  /// Goes on to another task.
  void start(const task& job) {
    step_ = job.chunked ? job.grain() : job.leaf;
    most_ = job.chunked ? unlimited : std::max(most_elements / std::max<std::size_t>(job.columns, 1), step_);
    shortest_ = clock::duration::max();
    time_afresh();
  }

  /// The front of `left`. Empty after a stop, and all of `left` then counts as skipped.
  [[nodiscard]] range next_block(range left) {
    if (stop_->load(std::memory_order_relaxed)) {
      skipped_ += left.size();
      return {};
    }
    if (is_settled_ && coarse_tick() != settled_at_) time_afresh();
    return front(left, is_settled_ ? size_ : next_size(left));
  }

  [[nodiscard]] std::size_t skipped() const { return skipped_; }

 private:
  using clock = std::chrono::steady_clock;

  static constexpr std::size_t unlimited = SIZE_MAX;
  /// Enough to hide the start of a vectorised loop. Blocks this large go untimed until the next coarse tick.
  static constexpr std::size_t most_elements = 256;
  static constexpr clock::duration good_block = std::chrono::microseconds(20);
  /// A chunk body may have a fixed cost of its own, which the shortest call bounds. Its blocks take this many of those.
  static constexpr int calls_in_a_block = 32;
  static constexpr double most_growth = 32;

  /// Changes every few milliseconds, and costs a fraction of the exact clock.
  static long coarse_tick() {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_nsec;
  }

  void time_afresh() {
    size_ = step_;
    given_ = 0;
    is_settled_ = false;
  }

  /// A rest of less than a step joins the last block.
  [[nodiscard]] range front(range left, std::size_t size) const {
    return left.size() < size + step_ ? left : range{left.begin, left.begin + size};
  }

  [[gnu::noinline]] std::size_t next_size(range left) {
    const clock::time_point now = clock::now();
    if (given_ > 0) resize(std::max(now - began_, clock::duration(1)));
    began_ = now;
    given_ = front(left, size_).size();
    is_settled_ = size_ + step_ > most_;
    if (!is_settled_) return size_;
    settled_at_ = coarse_tick();
    return size_ -
           left.begin % size_;  // From here on the blocks start on multiples of their size, as vector loads like.
  }

  void resize(clock::duration took) {
    shortest_ = std::min(shortest_, took);
    const clock::duration wanted = most_ == unlimited ? shortest_ * calls_in_a_block : good_block;
    if (given_ < size_ && took < wanted) return;  // The end of a range says little.
    const double ratio = std::min(std::chrono::duration<double>(wanted) / took, most_growth);
    const auto fitting = static_cast<std::size_t>(static_cast<double>(given_) * ratio);
    size_ = std::max(round_down(std::min(fitting, most_), step_), step_);
  }

  const std::atomic<bool>* stop_;
  std::size_t step_ = 1;
  std::size_t most_ = 1;
  std::size_t size_ = 1;
  std::size_t given_ = 0;  // In the block that is being timed.
  std::size_t skipped_ = 0;
  bool is_settled_ = false;
  long settled_at_ = 0;
  clock::time_point began_;
  clock::duration shortest_{};
};

/// The item's next block, which without a poll is all that is left. Empty at the end, and after a stop.
inline range block_after(range block, const launch& item) {
  const range left{block.end, item.indices.end};
  return item.poll == nullptr || left.empty() ? left : item.poll->next_block(left);
}

inline range first_block(const launch& item) { return block_after({item.indices.begin, item.indices.begin}, item); }

}  // namespace yoke::detail
