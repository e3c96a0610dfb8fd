// Many runs on one executor: where they go, and the threads that they take.
#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <latch>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "small_graphs.hpp"

using namespace small_graphs;
using std::size_t;

namespace {

std::ptrdiff_t threads_now() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

template <class Test>
bool comes_true(Test test) {
  for (int look = 0; look < 6000 && !test(); ++look) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return test();
}

template <class Body>
yoke::graph job(Body body) {
  yoke::graph graph;
  graph.task("job", body);
  return graph;
}

}  // namespace

TEST_SUITE_BEGIN("jobs");

TEST_CASE("a job goes to a device that no other has") {
  yoke::executor executor(std::vector(3, yoke::emulated_device()));
  std::array<std::atomic<int>, 3> started{};
  std::latch go(1);
  std::vector<yoke::run_handle> runs;
  for (int count = 1; count <= 3; ++count) {
    runs.push_back(executor.run_async(job([&](yoke::host_chunk chunk) {
      ++started.at(chunk.device());
      go.wait();
    })));
    CHECK(comes_true([&] { return started[0] + started[1] + started[2] == count; }));
  }
  go.count_down();
}

TEST_CASE("a backlog is what all the runs have queued, less what has been done of the first") {
  using namespace yoke::detail;
  device_table first({device_traits{}});
  device_table second({device_traits{}});
  first.devices[0].in_flight.push_back({.seconds = 4, .unblocked_at = 1});
  second.devices[0].in_flight.push_back({.seconds = 10, .unblocked_at = 0});
  const double first_began = 100;
  const double second_began = 102;
  device_loads loads;
  const device_loads::entry earlier(loads, first, first_began);
  {
    const device_loads::entry later(loads, second, second_began);
    CHECK(loads.backlog_seconds(0, 1, 103) == 12);
    CHECK(loads.backlog_seconds(0, 3, 103) == 0);
    loads.note_item_end(0, 102);
    CHECK(loads.backlog_seconds(0, 1, 103) == 13);
  }
  CHECK(loads.backlog_seconds(0, 1, 111) == 5);
}

TEST_CASE("a job starts from what an earlier one measured, though others began meanwhile") {
  using namespace yoke::detail;
  const yoke::graph graph = job([](yoke::host_chunk /*chunk*/) {});
  const task_graph& tasks = *compiled(*handles::state(graph));
  const device_table table({device_traits{}, device_traits{}});
  model_cache cache;
  std::array<graph_models, 3> jobs;
  cache.equip(jobs[0], tasks, table, {});
  cache.equip(jobs[1], tasks, table, {});
  jobs[0].durations().record(0, 1, 0.5);
  jobs[0].durations().learn();
  cache.pass_on(jobs[0], tasks);
  cache.equip(jobs[2], tasks, table, {});
  CHECK((jobs[2].durations().seconds(0, 0) == 0 && jobs[2].durations().seconds(0, 1) == 0.5));
}

TEST_CASE("jobs that wait their turn hold no thread, and a stop ends one without running it") {
  constexpr int count = 1000;
  yoke::executor executor(std::vector(2, yoke::emulated_device()));
  executor.run(yoke::graph());
  const std::ptrdiff_t before = threads_now();
  std::latch go(1);
  std::atomic<int> ran = 0;
  const auto waits = [&](yoke::host_chunk /*chunk*/) {
    go.wait();
    ++ran;
  };
  std::vector<yoke::run_handle> runs;
  runs.reserve(count);
  for (int i = 0; i < count; ++i) runs.push_back(executor.run_async(job(waits)));
  runs.back().request_stop();
  CHECK(runs.back().wait().stopped());
  CHECK(threads_now() - before < count / 5);
  go.count_down();
  runs.clear();
  CHECK(ran == count - 1);
}

TEST_CASE("each predicate that blocks gets a thread, which goes afterwards") {
  constexpr int count = 30;
  yoke::executor executor(std::vector(2, yoke::emulated_device()));
  executor.run(yoke::graph());
  const std::ptrdiff_t before = threads_now();
  std::latch all(count);
  const auto meets_the_others = [&] {
    all.arrive_and_wait();
    return true;
  };
  std::vector<yoke::run_handle> runs;
  runs.reserve(count);
  for (int i = 0; i < count; ++i)
    runs.push_back(executor.run_until_async(job([](yoke::host_chunk /*chunk*/) {}), meets_the_others));
  for (const yoke::run_handle& run : runs) CHECK(run.wait().epochs() == 1);
  constexpr int alarms = 3;
  CHECK(comes_true([&] { return threads_now() <= before + alarms; }));
  CHECK(executor.run_async(job([](yoke::host_chunk /*chunk*/) {})).wait().epochs() == 1);
}

TEST_CASE("a short run gets past any number of endless ones") {
  yoke::executor executor = one_thread();
  const auto naps = [](yoke::host_chunk /*chunk*/) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
  std::vector<yoke::run_handle> endless(8);
  for (yoke::run_handle& run : endless) run = executor.run_async(job(naps), PTRDIFF_MAX);
  CHECK(executor.run_async(job(naps)).wait().epochs() == 1);
  for (const yoke::run_handle& run : endless) run.request_stop();
}

TEST_CASE("a job whose predicate owns its handle is destroyed, even after its executor") {
  struct owner {
    std::shared_ptr<int> witness;
    yoke::run_handle run;
  };
  auto witness = std::make_shared<int>();
  const std::weak_ptr<int> watched = witness;
  std::latch go(1);
  {
    yoke::executor executor = one_thread();
    const auto own = std::make_shared<owner>(owner{std::move(witness), {}});
    own->run = executor.run_until_async(job([&](yoke::host_chunk /*chunk*/) { go.wait(); }), [own] { return true; });
  }
  go.count_down();
  CHECK(comes_true([&] { return watched.expired(); }));
}

TEST_CASE("an executor's first run may be blocked without holding up its second") {
  const yoke::buffer<int> held(1);
  std::latch go(1);
  yoke::graph holder;
  yoke::graph blocked;
  holder.host_task("hold", yoke::update(held), [&](yoke::view<int> /*rows*/) { go.wait(); });
  blocked.host_task("wait", yoke::update(held), [](yoke::view<int> /*rows*/) {});
  yoke::executor other = one_thread();
  yoke::executor fresh = one_thread();
  const yoke::run_handle holding = other.run_async(holder);
  const yoke::run_handle first = fresh.run_async(blocked);
  const yoke::run_handle second = fresh.run_async(job([](yoke::host_chunk /*chunk*/) {}));
  CHECK(comes_true([&] { return second.done(); }));
  go.count_down();
}

TEST_CASE("a thread that served one job brings nothing of it to the next") {
  yoke::executor executor = one_thread();
  const auto rounding_of_a_job = [&] {
    int seen = -1;
    executor.run_async(job([&](yoke::host_chunk /*chunk*/) { seen = std::fegetround(); })).wait();
    return seen;
  };
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    CHECK(rounding_of_a_job() == mode);
  }

  // The thread has reserved the buffer for a run that it launched. Its next job does not come after that.
  using namespace yoke::detail;
  launched_at = take_position();
  const program_position launched = take_position();
  CHECK(waiter_id().comes_after(launched));
  launched_at = {.step = ++steps_taken};
  CHECK_FALSE(waiter_id().comes_after(launched));
  launched_at = {};
}

TEST_SUITE_END();
