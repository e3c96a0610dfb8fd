#pragma once

#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/progress_bar.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "support.hpp"

namespace observe_test {

/// Writes down each call.
struct diary final : yoke::observer {
  std::string calls;
  std::function<void(const yoke::run_progress&)> also = [](const yoke::run_progress&) {};

  void on_epoch(const yoke::run_progress& now) override {
    calls += std::to_string(now.epochs) + '/' + (now.total_epochs ? std::to_string(*now.total_epochs) : "?") + ' ';
    also(now);
  }
  void on_end(const yoke::run_progress& now) noexcept override { calls += "end " + std::to_string(now.epochs) + ';'; }
};

struct observed : counting {
  yoke::executor runner{{yoke::host_device(1)}};
  std::shared_ptr<diary> seen = std::make_shared<diary>();

  observed() { runner.attach(seen); }
};

/// A pseudo-terminal, or with no columns a pipe.
class screen {
 public:
  explicit screen(unsigned short columns) {
    std::array<int, 2> ends{};
    if (columns == 0) {
      REQUIRE(::pipe(ends.data()) == 0);
    } else {
      ends = open_terminal(columns);
    }
    reader_ = ends[0];
    out = ::fdopen(ends[1], "w");
  }
  screen(const screen&) = delete;
  screen& operator=(const screen&) = delete;
  ~screen() {
    std::fclose(out);
    ::close(reader_);
  }

  /// What was written since the last call.
  [[nodiscard]] doctest::String shown() const {
    std::fputc('$', out);
    std::fflush(out);
    std::string all;
    for (char next = 0; ::read(reader_, &next, 1) == 1 && next != '$';) all += next;
    return text(all);
  }

  std::FILE* out = nullptr;

 private:
  static std::array<int, 2> open_terminal(unsigned short columns) {
    const int master = ::posix_openpt(O_RDWR | O_NOCTTY);
    std::array<char, 128> name{};
    REQUIRE((master >= 0 && ::unlockpt(master) == 0 && ::ptsname_r(master, name.data(), name.size()) == 0));
    const int terminal = ::open(name.data(), O_RDWR | O_NOCTTY);
    termios raw{};
    ::tcgetattr(terminal, &raw);
    ::cfmakeraw(&raw);
    ::tcsetattr(terminal, TCSANOW, &raw);
    const winsize size{24, columns, 0, 0};
    REQUIRE(::ioctl(terminal, TIOCSWINSZ, &size) == 0);
    return {master, terminal};
  }

  int reader_ = -1;
};

TEST_SUITE("observer") {
  TEST_CASE_FIXTURE(observed, "an observer hears of each epoch and each end, until it is detached") {
    runner.attach(seen);
    runner.run(graph, 2);
    runner.run_until(graph, [&] { return (seen->calls += "predicate ").empty() || counts.read()[0] == 3; });
    static_cast<void>(runner.run_async(graph).wait());
    runner.run(graph, 0);
    runner.detach(seen);
    runner.run(graph);
    CHECK(text(seen->calls) == "1/2 2/2 end 2;1/? predicate end 1;1/1 end 1;end 0;");
    CHECK_THROWS_AS(runner.attach(nullptr), yoke::error);
  }

  TEST_CASE_FIXTURE(observed, "an observer sees the data and the report so far") {
    seen->also = [&](const yoke::run_progress& now) {
      CHECK(counts.read().back() == static_cast<int>(now.epochs));
      CHECK(now.so_far().epochs() == now.epochs);
      CHECK(now.so_far().devices().at(0).indices == now.epochs * size);
    };
    CHECK(runner.run(graph, 3).devices().at(0).indices == 3 * size);
    CHECK(text(seen->calls) == "1/3 2/3 3/3 end 3;");
  }

  TEST_CASE_FIXTURE(observed, "the end is told after a stop, a body's throw and an observer's") {
    std::stop_source stop;
    seen->also = [&](const yoke::run_progress&) { stop.request_stop(); };
    CHECK(runner.run(graph, 5, stop.get_token()).stopped());
    seen->also = [](const yoke::run_progress&) { throw std::domain_error("on purpose"); };
    CHECK_THROWS_AS(runner.run(graph, 5), std::domain_error);
    graph.host_task("fail", [] { throw std::range_error("on purpose"); });
    CHECK_THROWS_AS(runner.run(graph, 5), std::range_error);
    CHECK(text(seen->calls) == "1/5 end 1;1/5 end 1;end 0;");
  }

  TEST_CASE_FIXTURE(observed, "an observer may run another graph, and is not told of that") {
    const counting other;
    yoke::executor elsewhere({yoke::host_device(1), yoke::emulated_device()});
    yoke::graph on_a_thread;
    on_a_thread.task("runs the other", [&](yoke::host_chunk /*chunk*/) { runner.run(other.graph); }).only_on({1});
    std::function<void()> run_other = [&] { runner.run(other.graph); };
    SUBCASE("at once") {}
    SUBCASE("in the background") {
      run_other = [&] { runner.run_async(other.graph).wait(); };
    }
    SUBCASE("through a body") {
      run_other = [&] { elsewhere.run(on_a_thread); };
    }
    seen->also = [&](const yoke::run_progress& /*now*/) {
      if (seen->calls.size() < 100) run_other();
    };
    runner.run(graph, 2);
    CHECK(seen->calls == "1/2 2/2 end 2;");
    CHECK(other.counts.read()[0] == 2);
  }

  TEST_CASE("borrowed memory is current by the time the end is told") {
    struct last_look final : yoke::observer {
      std::vector<int> memory = std::vector<int>(100);
      int seen = 0;

      void on_end(const yoke::run_progress& /*now*/) noexcept override { seen = memory.back(); }
    };
    const auto look = std::make_shared<last_look>();
    yoke::graph graph;
    graph.for_each("fill", 100, yoke::overwrite(yoke::borrow(look->memory)),
                   [](std::size_t i, yoke::view<int> out) { out[i] = 7; });
    yoke::executor runner({yoke::emulated_device()});
    runner.attach(look);
    runner.run(graph);
    CHECK(look->seen == 7);
  }

  TEST_CASE_FIXTURE(observed, "a stage is not told of, and the layer above tells of the whole") {
    yoke::detail::engine& engine = *yoke::detail::engine_of(runner);
    const yoke::detail::run_request stage{.epochs = 1, .is_stage = true};
    auto watch = yoke::detail::watch_run(engine, {.epochs = 7}, [] { return yoke::report(); });
    yoke::detail::run_graph(engine, *yoke::detail::handles::state(graph), stage);
    watch->epoch_ended();
    watch.reset();
    CHECK(text(seen->calls) == "1/7 end 1;");
  }

  TEST_CASE("the bar waits, redraws one line for one run, and ends it") {
    const screen terminal(80);
    yoke::progress_bar bar("fit", terminal.out);
    bar.on_epoch({1, 1, 2, 0.2, {}});
    bar.on_end({1, 2, 2, 0.4, {}});
    CHECK(terminal.shown() == "");
    bar.on_epoch({2, 25, 100, 30, {}});
    CHECK(terminal.shown() == "\rfit [#####...............] 25/100 epochs in 0:30, 1:30 left");
    bar.on_epoch({2, 26, 100, 30.01, {}});
    bar.on_epoch({3, 1, 2, 40, {}});
    bar.on_end({3, 2, 2, 41, {}});
    CHECK(terminal.shown() == "");
    bar.on_end({2, 100, 100, 120, {}});
    CHECK(terminal.shown() == "\rfit [####################] 100/100 epochs in 2:00          \n");
    bar.on_epoch({4, 9, std::nullopt, 3725, {}});
    CHECK(terminal.shown() == "\rfit 9 epochs in 1:02:05");
  }

  TEST_CASE("the bar's label stays text, and gives way on a narrow terminal") {
    const screen terminal(29);
    yoke::progress_bar("\x1b[2J\n\xC2\x9B%sΩ日本", terminal.out).on_epoch({1, 9, std::nullopt, 1, {}});
    CHECK(terminal.shown() == "\r?[2J??%sΩ 9 epochs in 0:01");
  }

  TEST_CASE("the bar is quiet off a terminal") {
    const screen pipe(0);
    yoke::progress_bar bar("fit", pipe.out);
    bar.on_epoch({1, 25, 100, 30, {}});
    bar.on_end({1, 100, 100, 120, {}});
    CHECK(pipe.shown() == "");
  }
}

}  // namespace observe_test
