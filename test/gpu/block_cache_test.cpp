#include <doctest/doctest.h>
#include <yoke/detail/backend/cuda/block_cache.hpp>

#include <cstddef>
#include <deque>
#include <map>
#include <random>

namespace yoke::detail {
namespace {

/// A cache over a driver that only counts.
class counted_heap {
 public:
  explicit counted_heap(std::size_t budget) : cache_(budget) {}

  std::byte* allocate(std::size_t bytes) {
    if (std::byte* block = cache_.reuse(bytes)) {
      CHECK(sizes_.at(block) >= bytes);
      return block;
    }
    cache_.make_room(bytes, [&](std::byte* block) { held -= sizes_.extract(block).mapped(); });
    std::byte* const block = &addresses_.emplace_back();
    sizes_[block] = bytes;
    held += bytes;
    cache_.adopt(block, bytes);
    return block;
  }

  void release(std::byte* block) { cache_.release(block); }
  [[nodiscard]] std::size_t driver_allocations() const { return addresses_.size(); }

  std::size_t held = 0;

 private:
  block_cache cache_;
  std::deque<std::byte> addresses_;
  std::map<std::byte*, std::size_t> sizes_;
};

/// Keeps four items in flight, with sizes drawn from `sizes`.
template <class Sizes>
void stream_items(counted_heap& heap, int items, Sizes sizes) {
  std::deque<std::byte*> in_flight;
  for (int i = 0; i < items; ++i) {
    if (in_flight.size() == 4) {
      heap.release(in_flight.front());
      in_flight.pop_front();
    }
    in_flight.push_back(heap.allocate(sizes()));
  }
  for (std::byte* block : in_flight) heap.release(block);
}

}  // namespace

TEST_CASE("items whose sizes vary by a tenth soon need nothing from the driver") {
  counted_heap heap(1'000'000);
  std::minstd_rand random(1);
  const auto sizes = [&] { return 10'000 + random() % 1000; };
  stream_items(heap, 10'000, sizes);
  const std::size_t warm = heap.driver_allocations();
  stream_items(heap, 1000, sizes);
  CHECK(heap.driver_allocations() == warm);
}

TEST_CASE("drifting sizes never hold more than a sixteenth over the budget") {
  constexpr std::size_t budget = 160'000;
  counted_heap heap(budget);
  std::minstd_rand random(2);
  std::size_t most_held = 0;
  stream_items(heap, 10'000, [&] {
    most_held = std::max(most_held, heap.held);
    return budget / 4 - random() % (budget / 8);
  });
  CHECK(most_held <= budget + budget / 16);
}

TEST_CASE("a small job does not hoard a large budget") {
  counted_heap heap(1'000'000'000);
  for (std::size_t bytes = 1000; bytes <= 2000; ++bytes) heap.release(heap.allocate(bytes));
  CHECK(heap.held <= 4000);
}

TEST_CASE("a large idle block is not spent on a small request") {
  counted_heap heap(1'000'000);
  std::byte* const large = heap.allocate(10'000);
  heap.release(large);
  CHECK(heap.allocate(5000) != large);
  CHECK(heap.allocate(9000) == large);
}

}  // namespace yoke::detail
