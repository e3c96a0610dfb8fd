// What a kernel touches, and how long it takes, are known only once it has run.
#include "runtime/scheduler.hpp"

#include <doctest/doctest.h>

#include <utility>
#include <vector>

using namespace cuda_double;

namespace {

constexpr std::uint64_t schedules = 40;

/// Two queues, whose work runs as early or as late as the seed has it.
struct two_queues {
  explicit two_queues(std::uint64_t seed) : work(seed, [this](const operation&, const operation&) { ++races; }) {}

  std::shared_ptr<const operation> add(std::size_t queue, operation next) {
    auto added = work.enqueue(queue, std::move(next));
    work.drift();
    return added;
  }

  void wait_for(const operation& target) {
    while (!target.done) REQUIRE(work.step());
    work.observe(target);
  }

  int races_in_the_end() {
    while (work.step()) {
    }
    return races;
  }

  int races = 0;
  scheduler work;
  std::size_t first = work.add_queue(0);
  std::size_t second = work.add_queue(0);
};

operation kernel_that(touch_kind kind) {
  return {.kernel = [kind] { return usage{.touches = {{100, 4, kind}}}; }};
}

operation copy_that(touch_kind kind) { return {.touches = {{102, 10, kind}}}; }

}  // namespace

TEST_CASE("a kernel races with any unordered use that does not commute, whichever runs first") {
  using enum touch_kind;
  for (std::uint64_t seed = 0; seed < schedules; ++seed) {
    for (const touch_kind one : {read, write, atomic}) {
      for (const touch_kind other : {read, write, atomic}) {
        for (const auto& [earlier, later] : {std::pair{&kernel_that, &kernel_that}, std::pair{&kernel_that, &copy_that},
                                             std::pair{&copy_that, &kernel_that}}) {
          two_queues gpu(seed);
          gpu.add(gpu.first, earlier(one));
          gpu.add(gpu.second, later(other));
          CHECK(gpu.races_in_the_end() == (one == other && one != write ? 0 : 1));
        }
      }
    }
  }
}

TEST_CASE("work that the host has seen end still races with a kernel that was enqueued before it saw") {
  for (std::uint64_t seed = 0; seed < schedules; ++seed) {
    two_queues gpu(seed);
    gpu.add(gpu.first, kernel_that(touch_kind::read));
    gpu.wait_for(*gpu.add(gpu.second, copy_that(touch_kind::write)));
    gpu.wait_for(*gpu.add(gpu.second, {}));
    CHECK(gpu.races_in_the_end() == 1);
  }
}

TEST_CASE("a stream, an event or a wait of the host orders a kernel's touches") {
  for (std::uint64_t seed = 0; seed < schedules; ++seed) {
    two_queues gpu(seed);
    const std::size_t third = gpu.work.add_queue(0);
    gpu.add(third, {.kernel = [] { return usage{}; }});  // While it has not run, nothing can be forgotten.
    gpu.add(gpu.first, kernel_that(touch_kind::write));
    const auto in_stream_order = gpu.add(gpu.first, copy_that(touch_kind::write));
    gpu.add(gpu.second, {.awaited = in_stream_order});
    gpu.wait_for(*gpu.add(gpu.second, kernel_that(touch_kind::write)));
    gpu.add(gpu.first, kernel_that(touch_kind::write));
    CHECK(gpu.races_in_the_end() == 0);
  }
}

TEST_CASE("interleaved intervals conflict only where they share a byte") {
  std::vector<touch> even;
  std::vector<touch> odd;
  for (address at = 0; at < 40'000; at += 8) {
    even.push_back({at, 4, touch_kind::write});
    odd.push_back({at + 4, 4, touch_kind::write});
  }
  CHECK_FALSE(conflict(even, odd));
  odd[2500].bytes = 5;
  CHECK(conflict(even, odd));
  CHECK(conflict(odd, even));
  const std::vector<touch> nested{{0, 100, touch_kind::write}, {10, 1, touch_kind::read}};
  CHECK(conflict(nested, std::vector<touch>{{50, 1, touch_kind::read}}));
}

TEST_CASE("a kernel holds its engine for the time that it reports") {
  two_queues gpu(0);
  const auto compute = std::make_shared<engine>();
  for (const std::size_t queue : {gpu.first, gpu.second}) {
    gpu.add(queue, {.kernel = [] { return usage{.seconds = 1e-3}; }, .runs_on = compute});
  }
  CHECK(gpu.races_in_the_end() == 0);
  CHECK(compute->free_at.seconds * 1e6 == doctest::Approx(2 * 1003));
}
