// Many runs on one executor: how they queue, and the threads that they take.
#include <yoke/detail/runtime/background_run.hpp>
#include <yoke/detail/runtime/run_services.hpp>
#include <yoke/detail/sync/run_turn.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <iterator>
#include <latch>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "../no_new_threads.hpp"
#include "jobs.hpp"
#include "small_graphs.hpp"

using namespace jobs;
using namespace small_graphs;
using std::size_t;

namespace {

std::ptrdiff_t threads_now() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

bool is_ready(const std::future<void>& result) {
  return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

}  // namespace

TEST_SUITE_BEGIN("jobs");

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

TEST_CASE("jobs that wait for a buffer hold no thread, and keep their order") {
  constexpr int count = 1000;
  yoke::executor executor(std::vector(2, yoke::emulated_device()));
  executor.run(yoke::graph());
  const std::ptrdiff_t before = threads_now();
  const yoke::buffer<int> counter(1);
  std::latch go(1);
  int in_order = 0;
  std::vector<yoke::run_handle> runs(count);
  const auto launch_all = [&] {
    for (int i = 0; i < count; ++i) {
      yoke::graph graph;
      graph.host_task("count", yoke::update(counter), [&, i](yoke::view<int> seen) {
        go.wait();
        in_order += seen[0]++ == i ? 1 : 0;
      });
      runs[i] = executor.run_async(graph);
    }
    return true;
  };
  SUBCASE("from a thread") { launch_all(); }
  SUBCASE("from a predicate") { executor.run_until(yoke::graph(), launch_all); }
  const yoke::run_handle apart = executor.run_async(job(no_chunk_work));
  CHECK(comes_true([&] { return apart.done(); }));
  CHECK(comes_true([&] { return threads_now() - before < 20; }));
  runs.back().request_stop();
  CHECK(runs.back().wait().stopped());
  go.count_down();
  runs.clear();
  CHECK(in_order == count - 1);
}

TEST_CASE("jobs from several threads take turns on the buffers that they share") {
  constexpr size_t launchers = 4;
  constexpr int count = 100;
  yoke::executor executor({yoke::host_device(2)});
  const std::vector counters{yoke::buffer<int>(1), yoke::buffer<int>(1), yoke::buffer<int>(1)};
  const auto launch = [&](size_t first) {
    std::vector<yoke::run_handle> runs(count);
    for (yoke::run_handle& run : runs) {
      yoke::graph graph;
      for (const size_t which : {++first % 3, (first + 1) % 3})
        graph.host_task("count", yoke::update(counters[which]), [](yoke::view<int> seen) { ++seen[0]; });
      run = executor.run_async(graph);
    }
  };
  std::vector<std::jthread> threads(launchers);
  for (size_t i = 0; i < launchers; ++i) threads[i] = std::jthread(launch, i);
  threads.clear();
  CHECK(counters[0].read()[0] + counters[1].read()[0] + counters[2].read()[0] == 2 * launchers * count);
}

TEST_CASE("jobs that wait for their turn on a stream hold no thread") {
  using namespace yoke::detail;
  constexpr size_t count = 60;
  yoke::executor executor = one_thread();
  executor.run(yoke::graph());
  const std::ptrdiff_t before = threads_now();
  std::vector<size_t> order;
  std::vector<std::shared_ptr<run_turn>> turns;
  std::vector<std::unique_ptr<background_run>> runs;
  for (size_t i = 0; i < count; ++i) {
    const auto turn = turns.emplace_back(std::make_shared<run_turn>());
    run_request request{1, nullptr, {}};
    request.turn = {turn.get(), [turn](run_turn* /*same*/) { turn->end(); }};
    const yoke::graph graph = job([&order, i](yoke::host_chunk /*chunk*/) { order.push_back(i); });
    runs.push_back(std::make_unique<background_run>(engine_of(executor), handles::state(graph), std::move(request)));
  }
  const yoke::run_handle last = executor.run_async(job(no_chunk_work));
  CHECK(comes_true([&] { return last.done(); }));
  CHECK(comes_true([&] { return threads_now() - before < 20; }));
  runs.back()->request_stop();
  CHECK(runs.back()->wait().stopped());
  runs.pop_back();
  for (const std::shared_ptr<run_turn>& turn : turns) CHECK_FALSE(turn->give_and_await_end(nullptr));
  CHECK(order.size() == count - 1);
  CHECK(std::ranges::is_sorted(order));
}

TEST_CASE("a parked job goes on though no thread could start when it was woken") {
  const auto services = yoke::detail::run_services::make();
  std::atomic<pid_t> parked_on = 0;
  const std::future<void> has_left =
      services->background.submit(1, 1, false, [&] { return parked_on.exchange(::gettid()) != 0; });
  const auto thread_has_gone = [&] {
    return parked_on != 0 && !std::filesystem::exists("/proc/self/task/" + std::to_string(parked_on));
  };
  CHECK(comes_true(thread_has_gone));
  {
    const no_new_threads refused;
    services->background.hurry(1);
  }
  CHECK(comes_true([&] { return is_ready(has_left); }));
  services->background.hurry(1);
}

TEST_CASE("a job that another run insists on gives up its place, even before the devices are open") {
  std::latch go(1);
  const auto services = yoke::detail::run_services::make();
  const std::future<void> first = services->background.submit(1, 1, false, [&] {
    go.wait();
    return true;
  });
  const std::future<void> second = services->background.submit(2, 1, false, [] { return true; });
  services->background.hurry(1, true);
  CHECK(comes_true([&] { return is_ready(second); }));
  CHECK(!is_ready(first));
  go.count_down();
}

TEST_CASE("a circle is broken when it passes through jobs that hold no thread") {
  yoke::executor executor = one_thread();
  const yoke::buffer<int> held(1);
  const yoke::buffer<int> passed_on(1);
  yoke::graph both = appending(held, 0);
  both.compose("other", appending(passed_on, 0));
  std::vector<yoke::run_handle> runs(3);
  std::function<void()> waits = [&] { runs.back().wait(); };
  SUBCASE("by a handle") {}
  SUBCASE("by their place in the order") {
    waits = [&] { static_cast<void>(passed_on.read()); };
  }
  std::latch holds(1);
  std::latch launched(1);
  const yoke::buffer<int> outer(1);
  yoke::run_handle holder;
  std::jthread([&] {
    holder = executor.run_until_async(appending(held, 0), [&] {
      holds.count_down();
      launched.wait();
      return outer.read()[0] == 0;
    });
  }).join();
  holds.wait();
  runs[0] = executor.run_async(both);
  runs[1] = executor.run_async(appending(passed_on, 0));
  runs[2] = executor.run_async(appending(passed_on, 0));
  executor.run_async(job(no_chunk_work)).wait();
  int errors = 0;
  const auto counting_errors = [&](const auto& call) {
    try {
      call();
    } catch (const yoke::error& refusal) {
      errors += std::string_view(refusal.what()).find("wait for each other") != std::string_view::npos ? 1 : 0;
    }
  };
  counting_errors([&] {
    executor.run_until(appending(outer, 0), [&] {
      launched.count_down();
      waits();
      return true;
    });
  });
  counting_errors([&] { holder.wait(); });
  for (const yoke::run_handle& run : runs) counting_errors([&] { run.wait(); });
  CHECK(errors >= 1);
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
  for (int i = 0; i < count; ++i) runs.push_back(executor.run_until_async(job(no_chunk_work), meets_the_others));
  for (const yoke::run_handle& run : runs) CHECK(run.wait().epochs() == 1);
  constexpr int alarms = 3;
  CHECK(comes_true([&] { return threads_now() <= before + alarms; }));
  CHECK(executor.run_async(job(no_chunk_work)).wait().epochs() == 1);
}

TEST_CASE("a short run starts before the endless ones that are queued") {
  constexpr int count = 100;
  yoke::executor executor = one_thread();
  std::atomic<int> started = 0;
  std::vector<yoke::run_handle> endless(count);
  for (int i = 0; i < count; ++i) {
    const yoke::graph graph = job([&, begun = std::make_shared<bool>()](yoke::host_chunk /*chunk*/) {
      started += std::exchange(*begun, true) ? 0 : 1;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    endless[i] =
        i % 2 == 0 ? executor.run_async(graph, PTRDIFF_MAX) : executor.run_until_async(graph, [] { return false; });
  }
  const yoke::run_handle brief = executor.run_async(job(no_chunk_work));
  CHECK(comes_true([&] { return brief.done(); }));
  CHECK(started < count / 2);
  // One whose length is unknown gets past too, if somebody waits for it.
  CHECK(executor.run_until_async(job(no_chunk_work), [] { return true; }).wait().epochs() == 1);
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
  const yoke::run_handle second = fresh.run_async(job(no_chunk_work));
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
