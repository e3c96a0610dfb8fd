// What the user's process may do around a run: set floating-point modes, use much stack, fork and exit.
#include <doctest/doctest.h>

#include <yoke/detail/algorithm/even_bins.hpp>
#include <yoke/yoke.hpp>

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <latch>
#include <limits>
#include <memory>
#include <sstream>
#include <thread>
#include <vector>

#ifdef __SSE__
#include <xmmintrin.h>
#endif

#include "small_graphs.hpp"

namespace {

using namespace std::chrono_literals;

std::vector<yoke::device> mixed_devices() {
  return {yoke::host_device(2), yoke::host_device(1), yoke::emulated_device()};
}

/// Clears the flags, and puts everything back afterwards.
struct scratch_environment {
  std::fenv_t before{};

  scratch_environment() { std::feholdexcept(&before); }
  scratch_environment(const scratch_environment&) = delete;
  scratch_environment& operator=(const scratch_environment&) = delete;
  ~scratch_environment() { std::fesetenv(&before); }
};

struct division {
  static constexpr std::size_t n = 30000;

  yoke::scalar<float> divisor{3};
  yoke::buffer<float> quotients{n};
  yoke::graph graph;
  yoke::executor executor{mixed_devices(), yoke::policies::even{}};

  explicit division(float dividend = 1) {
    graph.for_each("divide", n, yoke::read(divisor), yoke::overwrite(quotients),
                   [dividend](std::size_t i, float by, yoke::view<float> out) { out[i] = dividend / by; });
  }

  [[nodiscard]] bool all_are(float expected) const { return std::ranges::count(quotients.read(), expected) == n; }
};

#if defined(__SANITIZE_THREAD__)
constexpr bool can_fork = false;  // ThreadSanitizer lets the child of a process with threads start none.
#elif defined(__has_feature)
constexpr bool can_fork = !__has_feature(thread_sanitizer);
#else
constexpr bool can_fork = true;
#endif

bool holds_in_a_child(const std::function<bool()>& claim) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    ::_exit(claim() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status == 0;
}

bool is_refused(const std::function<void()>& action) {
  try {
    action();
  } catch (const yoke::error&) {
    return true;
  }
  return false;
}

// NOLINTNEXTLINE(concurrency-mt-unsafe): that is the subject
[[noreturn]] void leave() { std::exit(0); }

}  // namespace

TEST_SUITE_BEGIN("process");

TEST_CASE("bodies round as the caller does at each epoch, and in the background as it did at the launch") {
  constexpr float rounded_down = 0x1.555554p-2F;
  constexpr float rounded_up = 0x1.555556p-2F;
  const scratch_environment scratch;
  division third;
  third.executor.run(third.graph);
  CHECK(third.all_are(rounded_up));

  int epochs = 0;
  third.executor.run_until(third.graph, [&] { return std::fesetround(FE_DOWNWARD) != 0 || ++epochs == 2; });
  CHECK((third.all_are(rounded_down) && std::fegetround() == FE_DOWNWARD));

  std::ranges::fill(third.quotients.write(), 0.0F);
  const yoke::run_handle background = third.executor.run_async(third.graph);
  std::fesetround(FE_TONEAREST);
  CHECK(third.all_are(rounded_down));
  third.executor.run(third.graph);
  CHECK(third.all_are(rounded_up));
}

#ifdef __SSE__
TEST_CASE("bodies flush to zero when the caller does") {
  const scratch_environment scratch;
  constexpr float least = std::numeric_limits<float>::min();
  division tiny(least);
  tiny.divisor.set(4);
  for (const bool flushes : {false, true, false}) {
    _MM_SET_FLUSH_ZERO_MODE(flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    tiny.executor.run(tiny.graph);
    CHECK(tiny.all_are(flushes ? 0 : 0x1p-128F));
  }
}
#endif

TEST_CASE("yoke's own arithmetic neither traps nor raises a flag, and the flags of bodies reach the caller") {
  constexpr int faults = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW;
  const scratch_environment scratch;
  ::feenableexcept(faults);
  division third;
  const yoke::buffer<int> number(1);
  for (int i = 0; i < 3; ++i)
    third.graph.task("count", yoke::update(number), [](yoke::host_chunk /*chunk*/, yoke::view<int> own) { ++own[0]; });
  for (const std::size_t epochs : {0U, 1U, 49U}) {
    std::ostringstream text;
    text << yoke::executor(mixed_devices()).run(third.graph, epochs);
  }
  CHECK((number.read()[0] == 150 && ::fegetexcept() == faults && std::fetestexcept(faults) == 0));

  ::fedisableexcept(faults);
  third.divisor.set(0);
  yoke::executor({yoke::emulated_device()}).run(third.graph);
  CHECK(std::fetestexcept(faults) == FE_DIVBYZERO);
}

TEST_CASE("binning a tiny number does not underflow") {
  const scratch_environment scratch;
  const yoke::detail::even_bins<double> bin_of(0, 1e30, 10);
  const volatile double tiny = 1e-300;
  std::feclearexcept(FE_UNDERFLOW);
  CHECK((bin_of(tiny) == 0 && std::fetestexcept(FE_UNDERFLOW) == 0));
}

TEST_CASE("a body with 6 MiB of locals runs on every thread") {
  constexpr std::size_t n = 48;
  const yoke::buffer<int> ones(n);
  yoke::graph graph;
  graph.for_each("deep", n, yoke::overwrite(ones), [](std::size_t i, yoke::view<int> out) {
    std::array<volatile char, std::size_t{6} << 20U> table;
    for (std::size_t at = table.size(); at > 0; at -= 1024) table[at - 1] = 1;
    std::this_thread::sleep_for(2ms);
    out[i] = table[1023] == 1 ? 1 : 0;
  });
  yoke::executor(mixed_devices(), yoke::policies::even{}).run_async(graph).wait();
  CHECK(std::ranges::count(ones.read(), 1) == n);
}

TEST_CASE("the child of a fork can use and destroy its parent's executor, and so can the parent" *
          doctest::skip(!can_fork)) {
  auto third = std::make_unique<division>();
  std::atomic<int> naps = 0;
  for (int i = 0; i < 4; ++i) third->graph.host_task("nap", [&] { std::this_thread::sleep_for(2ms), ++naps; });
  third->executor.run(third->graph, 2);
  const auto goes_on = [&] {
    const bool has_kept_results = third->all_are(1.0F / 3);
    third->divisor.set(2);
    third->executor.run(third->graph);
    const bool is_right = has_kept_results && third->all_are(0.5F) && naps == 12;
    third.reset();
    return is_right;
  };
  CHECK(holds_in_a_child([&] { return holds_in_a_child(goes_on) && goes_on(); }));
  CHECK(holds_in_a_child([&] { return third.reset(), true; }));
  CHECK(goes_on());
}

TEST_CASE("the child of a fork is refused what a run was using" * doctest::skip(!can_fork)) {
  const yoke::buffer<int> number(1);
  std::latch started(1);
  std::latch forked(1);
  yoke::graph graph;
  graph.host_task("hold", yoke::update(number), [&](yoke::view<int> /*own*/) {
    started.count_down();
    forked.wait();
  });
  yoke::executor executor({yoke::host_device(1)});
  yoke::run_handle run = executor.run_async(graph);
  started.wait();
  CHECK(holds_in_a_child([&] {
    const bool refuses = is_refused([&] { run.wait(); }) && is_refused([&] { executor.run(graph); }) &&
                         is_refused([&] { static_cast<void>(number.read()); }) &&
                         is_refused([&] { executor.run_async(small_graphs::appending(number, 1)).wait(); });
    run = {};
    const yoke::buffer<int> own(1);
    executor.run(small_graphs::appending(own, 5));
    return refuses && own.read()[0] == 5;
  }));
  forked.count_down();
  CHECK(run.wait().epochs() == 1);
}

TEST_CASE("the child of a predicate's fork can read the buffers of its run" * doctest::skip(!can_fork)) {
  const yoke::buffer<int> number(1);
  const yoke::run_handle run =
      yoke::executor({yoke::emulated_device()}).run_until_async(small_graphs::appending(number, 5), [&] {
        CHECK(holds_in_a_child([&] { return number.read()[0] == 5; }));
        return true;
      });
  CHECK(run.wait().epochs() == 1);
}

TEST_SUITE_END();

// Each of these passes by ending its process with status 0, so CTest runs them one at a time.
TEST_SUITE("exit" * doctest::skip()) {
  TEST_CASE("emulated: a body exits, and the executor, the graph and its buffer are static") {
    static yoke::executor executor({yoke::emulated_device()});
    static const yoke::buffer<int> values(100);
    static yoke::graph graph;
    graph.for_each("leave", 100, yoke::update(values), [](std::size_t i, yoke::view<int> /*own*/) {
      if (i == 60) leave();
    });
    executor.run(graph);
  }

  TEST_CASE("threads: several bodies exit, and no other runs once static objects are being destroyed") {
    static std::atomic<int> calls = 0;
    static const struct witness {
      ~witness() {
        const int before = calls;
        std::this_thread::sleep_for(100ms);
        if (calls != before) std::abort();
      }
    } last;
    static yoke::executor executor(mixed_devices(), yoke::policies::even{});
    yoke::graph graph;
    graph.for_each("work", 300, [](std::size_t i) {
      std::this_thread::sleep_for(500us);
      ++calls;
      if (i == 105 || i == 205) leave();
    });
    executor.run(graph);
  }

  TEST_CASE("arena: a body exits on one of oneTBB's threads, where there is one") {
    static yoke::executor executor({yoke::host_device(2)});
    yoke::graph graph;
    graph.for_each("work", 2000, [caller = std::this_thread::get_id()](std::size_t i) {
      std::this_thread::sleep_for(500us);
      if (std::this_thread::get_id() != caller || i == 1999) leave();
    });
    executor.run(graph);
  }

  TEST_CASE("background: a body exits, and its handle is static") {
    static std::latch launched(1);
    yoke::graph graph;
    graph.task("leave", [](yoke::host_chunk /*chunk*/) { launched.wait(), leave(); });
    static const yoke::run_handle run = yoke::executor({yoke::emulated_device()}).run_async(graph);
    launched.count_down();
    run.wait();
  }

  TEST_CASE("predicate: it exits in the background, and its handle is static") {
    static std::latch launched(1);
    static yoke::executor executor(mixed_devices());
    static const yoke::run_handle run =
        executor.run_until_async(yoke::graph(), []() -> bool { launched.wait(), leave(); });
    launched.count_down();
    run.wait();
  }
}
