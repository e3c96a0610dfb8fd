// Many runs on one executor: where they go.
#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <latch>
#include <vector>

#include "jobs.hpp"

using namespace jobs;
using std::size_t;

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

TEST_CASE("a split job goes round a device that another has, unless it is pinned there") {
  yoke::executor executor(std::vector(3, yoke::emulated_device()));
  std::latch inside(1);
  std::latch go(1);
  yoke::graph holder;
  holder
      .task("hold",
            [&](yoke::host_chunk /*chunk*/) {
              inside.count_down();
              go.wait();
            })
      .only_on({0});
  std::vector<yoke::run_handle> runs;
  runs.push_back(executor.run_async(holder));
  inside.wait();
  const auto filling = [](const yoke::buffer<int>& rows, const std::vector<size_t>& devices) {
    yoke::graph graph;
    graph.for_each("fill", 10'000, yoke::overwrite(rows), [](size_t i, yoke::view<int> out) { out[i] = 1; })
        .only_on(devices);
    return graph;
  };
  // A job may expect the holder to end soon. That belief fades as the holder goes on.
  bool has_gone_round = false;
  for (int attempt = 0; attempt < 10 && !has_gone_round; ++attempt) {
    runs.push_back(executor.run_async(filling(yoke::buffer<int>(10'000), {0, 1, 2})));
    has_gone_round = runs.back().wait_for(std::chrono::milliseconds(20 << attempt));
  }
  CHECK(has_gone_round);
  const yoke::buffer<int> rows(10'000);
  const yoke::run_handle pinned = executor.run_async(filling(rows, {0}));
  CHECK_FALSE(pinned.wait_for(std::chrono::milliseconds(20)));
  go.count_down();
  CHECK(rows.read().back() == 1);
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
  const yoke::graph graph = job(no_chunk_work);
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

TEST_SUITE_END();
