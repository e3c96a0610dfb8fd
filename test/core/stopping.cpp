// How soon a stop takes effect, what it leaves behind, and devices that stall.
#include <doctest/doctest.h>

#include <yoke/detail/runtime/stall_watch.hpp>
#include <yoke/yoke.hpp>

#include <pty.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <latch>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr std::size_t n = 20000;

/// Its indices are free until it is armed. One of them then asks for a stop, and it counts those that start later.
struct turning_work {
  std::stop_source stop;
  std::size_t stopping_index = SIZE_MAX;
  std::atomic<std::size_t> after_stop = 0;

  void operator()(std::size_t i) {
    if (stop.stop_requested()) ++after_stop;
    if (i == stopping_index) stop.request_stop();
  }
};

using marks = yoke::view<int>;
using counter = yoke::accumulator<int>;

std::vector<std::vector<yoke::device>> line_ups() {
  return {{yoke::host_device(1)}, {yoke::host_device(2)}, {yoke::emulated_device({.slowdown = 2})}};
}

struct stall_log : yoke::observer {
  std::vector<yoke::device_stall> stalls;
  std::latch told{1};

  void on_stall(const yoke::device_stall& stall) noexcept override {
    stalls.push_back(stall);
    if (stalls.size() == 1) told.count_down();
  }
};

/// Puts a pseudo-terminal in the place of stderr.
class terminal {
 public:
  terminal() {
    REQUIRE(::openpty(&screen_, &line_, nullptr, nullptr, nullptr) == 0);
    ::dup2(line_, STDERR_FILENO);
  }
  terminal(const terminal&) = delete;
  terminal& operator=(const terminal&) = delete;
  ~terminal() {
    ::dup2(before_, STDERR_FILENO);
    for (const int each : {before_, line_, screen_}) ::close(each);
  }

  [[nodiscard]] std::string read_line() const {
    std::string text;
    for (char next = 0; ::read(screen_, &next, 1) == 1 && next != '\n';) {
      if (next != '\r') text += next;
    }
    return text;
  }

 private:
  int before_ = ::dup(STDERR_FILENO);
  int screen_ = -1;
  int line_ = -1;
};

}  // namespace

TEST_SUITE_BEGIN("stopping");

TEST_CASE("a stop ends an item of any kind of loop, whose other indices keep their rows and add nothing") {
  for (const auto& devices : line_ups()) {
    for (const std::string kind : {"for_each", "shape", "reduce", "chunks"}) {
      INFO(devices.front().name(), ", ", kind);
      turning_work work;
      const yoke::buffer<int> done(n);
      const yoke::buffer<int> count(1);
      const auto body = [&work](std::size_t i, marks own, counter sum) {
        own[i] = 1;
        sum.add(0, 1);
        work(i);
        return 1;
      };
      const auto stamps = yoke::overwrite(done);
      const auto sums = yoke::accumulate(count);
      yoke::graph graph;
      if (kind == "for_each") graph.for_each(kind, n, stamps, sums, body);
      if (kind == "reduce") graph.reduce(kind, n, 0, std::plus<>{}, stamps, sums, body);
      if (kind == "shape") {
        graph.for_each(
            kind, yoke::shape{n, 1}, stamps, sums,
            [body](std::size_t row, std::size_t /*column*/, marks own, counter sum) { body(row, own, sum); });
      }
      if (kind == "chunks") {
        graph.for_chunks(kind, n, stamps, sums, [body](yoke::host_chunk chunk, marks own, counter sum) {
          CHECK(own.first_row() == chunk.begin());
          for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) body(i, own, sum);
        });
      }
      yoke::executor executor(devices);
      executor.run(graph, 10);
      std::ranges::fill(done.write(), 7);
      work.stopping_index = 20;
      const yoke::report report = executor.run(graph, 1, work.stop.get_token());

      const auto ran = std::ranges::count(done.read(), 1);
      CHECK((report.stopped() && report.epochs() == 0));
      CHECK(count.read()[0] == ran);
      CHECK(report.devices()[0].indices == static_cast<std::size_t>(ran));
      CHECK(ran + std::ranges::count(done.read(), 7) == n);
      // Another thread may go on until the stop has reached it.
      if (devices.front().name() != yoke::host_device(2).name()) CHECK(work.after_stop <= 256);

      executor.run(graph);
      CHECK((count.read()[0] == n && std::ranges::count(done.read(), 1) == n));
    }
  }
}

TEST_CASE("a stop ends a loop that was fused while it was cheap, and an index that is costly runs alone") {
  std::stop_source stop;
  bool is_costly = false;
  int costly_calls = 0;
  yoke::graph graph;
  for (int i = 0; i < 2; ++i) {
    graph.for_each("work", 20, [&](std::size_t /*i*/) {
      if (!is_costly) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (++costly_calls == 5) stop.request_stop();
    });
  }
  yoke::executor executor({yoke::host_device(1)});
  executor.run(graph, 50);
  is_costly = true;
  CHECK(executor.run(graph, 1, stop.get_token()).epochs() == 0);
  CHECK(costly_calls == 5);
}

TEST_CASE("a stop waits for one index, when they have turned costly in the middle of an item") {
  constexpr std::size_t first_costly = n / 2;
  turning_work work;
  bool has_turned = false;
  yoke::graph graph;
  graph.for_each("work", n, [&](std::size_t i) {
    if (has_turned && i >= first_costly) std::this_thread::sleep_for(std::chrono::microseconds(100));
    work(i);
  });
  yoke::executor executor({yoke::host_device(1)});
  executor.run(graph, 10);
  has_turned = true;
  work.stopping_index = first_costly + 600;
  CHECK(executor.run(graph, 1, work.stop.get_token()).stopped());
  CHECK(work.after_stop == 0);
}

TEST_CASE("a stop keeps the sums of a loop's passes, and leaves alone those of a task that never began") {
  std::stop_source stop;
  const yoke::buffer<int> calls(1);
  const yoke::buffer later(std::vector{42});
  int made = 0;
  yoke::graph pass;
  pass.for_each("count", 1000, yoke::accumulate_into(calls), [&](std::size_t /*i*/, counter sum) {
    sum.add(0, 1);
    if (++made == 2500) stop.request_stop();
  });
  yoke::graph graph;
  graph.repeat("passes", 10, pass);
  graph.for_each("later", 10, yoke::read(calls, yoke::whole), yoke::accumulate(later),
                 [](std::size_t /*i*/, yoke::view<const int> /*calls*/, counter sum) { sum.add(0, 1); });
  CHECK(yoke::executor({yoke::emulated_device()}).run(graph, 1, stop.get_token()).stopped());
  CHECK(made < 3000);
  CHECK((calls.read()[0] == made && later.read()[0] == 42));
}

TEST_CASE(
    "a device is named once it has ended nothing for far longer than predicted, and one that waits for it is not") {
  using namespace yoke::detail;
  device_table host({{.name = "stuck"}, {.name = "waiting"}});
  const task job{.name = "work", .split = true};
  std::vector<command*> items;
  for (std::size_t device = 0; device < 2; ++device) {
    command& item = *items.emplace_back(&host.commands.issue({.device = device, .job = &job, .indices = {0, 8}}, {}));
    item.submitted = true;
    host.devices[device].in_flight.push_back({.seconds = 0.5, .items = {&item}});
  }
  command_pool::order(*items[0], *items[1]);
  stall_watch watch(2);
  bool is_predicted = true;
  const auto look = [&](double now) {
    return watch.look(host, now, [&](std::size_t device) {
      return stall_watch::in_flight_on(host, device, [&](auto... /*batch*/) { return is_predicted; });
    });
  };

  CHECK((look(100).empty() && look(109).empty()));
  const std::vector<yoke::device_stall> found = look(111);
  REQUIRE(found.size() == 1);
  CHECK(found[0].message ==
        "device 0 (stuck) has ended nothing for 11 s: it is on task \"work\", indices [0, 8), which was predicted to "
        "take 500 ms");
  CHECK(look(1000).empty());

  watch.note_progress(0);
  is_predicted = false;
  CHECK((look(2000).empty() && look(2059).empty()));
  CHECK_FALSE(look(2061).at(0).predicted_seconds.has_value());
}

TEST_CASE("an observer and a terminal hear of a stall while it lasts") {
  const terminal errors;
  const auto log = std::make_shared<stall_log>();
  bool hangs = false;
  yoke::graph graph;
  graph
      .task("hang",
            [&](yoke::host_chunk /*chunk*/) {
              if (hangs) log->told.wait();
            })
      .only_on({1});
  yoke::executor executor({yoke::host_device(1), yoke::emulated_device()});
  executor.attach(log);
  executor.run(graph, 3);
  hangs = true;
  executor.run(graph);
  REQUIRE(log->stalls.size() == 1);
  CHECK((log->stalls[0].device == 1 && log->stalls[0].task == "hang" && log->stalls[0].run > 0));
  CHECK(errors.read_line() == "yoke: " + log->stalls[0].message);
}

TEST_SUITE_END();
