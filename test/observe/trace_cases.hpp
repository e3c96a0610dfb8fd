#pragma once

#include <yoke/detail/runtime/scenario_simulation.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <latch>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "report_cases.hpp"
#include "support.hpp"

namespace observe_test {

using nlohmann::json;

inline std::vector<json> events_of(const json& trace, const std::string& category) {
  std::vector<json> found;
  for (const json& event : trace.at("traceEvents")) {
    if (event.at("cat") == category) found.push_back(event);
  }
  return found;
}

inline double start_of(const json& event) { return event.at("ts"); }
inline double end_of(const json& event) { return start_of(event) + event.at("dur").get<double>(); }
inline std::size_t number(const json& event, const char* key) { return event.at("args").at(key); }
inline constexpr double rounding = 1e-3;

/// YOKE_TRACE names a file in a new folder.
class traced {
 public:
  explicit traced(const std::string& name = "trace.json") : path(folder / name), setting_("YOKE_TRACE", path) {}
  traced(const traced&) = delete;
  traced& operator=(const traced&) = delete;
  ~traced() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  [[nodiscard]] json read() const { return json::parse(std::ifstream(path)); }

  [[nodiscard]] std::size_t indices_of(const std::string& task) const {
    std::size_t total = 0;
    for (const json& item : events_of(read(), "item"))
      total += item.at("name") == task ? number(item, "end") - number(item, "begin") : 0;
    return total;
  }

  std::filesystem::path folder = new_folder();
  std::string path;

 private:
  static std::string new_folder() {
    std::string name = std::filesystem::temp_directory_path() / "yoke-trace-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    return name;
  }

  variable setting_;
};

/// Unfused, so that items keep their tasks' names.
inline yoke::executor plain_executor(const std::vector<yoke::device>& devices) {
  return yoke::executor(devices, yoke::policies::even{});
}

/// Runs three epochs, checks their result, and returns the report's only note.
inline doctest::String note_of_a_run() {
  counting work;
  const yoke::report run = plain_executor({yoke::host_device(1)}).run(work.graph, 3);
  CHECK(work.counts.read().back() == 3);
  REQUIRE(run.notes().size() == 1);
  return text(run.notes().front());
}

/// Reports times from another origin, as a GPU does.
struct far_clock final : yoke::detail::completion_sink {
  completion_sink* real = nullptr;

  void complete(yoke::detail::command& done, yoke::detail::outcome result) noexcept override {
    result.start -= 5000;
    result.end -= 5000;
    real->complete(done, std::move(result));
  }
  [[nodiscard]] bool cancelled() const noexcept override { return real->cancelled(); }
};

TEST_SUITE("trace") {
  TEST_CASE("a simulated trace has the report's retunes and bytes") {
    yoke::detail::scenario_simulation run(gpus({1, 3}, 3), yoke::detail::make_strategy(yoke::policies::adaptive{}, 2));
    std::ostringstream out;
    yoke::detail::trace_writer writer(out);
    run.trace_to(writer);
    run.run();
    writer.finish();
    const json trace = json::parse(out.str());
    const yoke::report result = run.explain();
    const std::vector<json> retunes = events_of(trace, "retune");
    REQUIRE(retunes.size() == result.retune_count());
    CHECK(retunes.at(0).at("name") == "the first timings");
    CHECK(number(retunes.at(0), "epoch") == 0);
    std::size_t bytes = 0;
    for (const json& copy : events_of(trace, "copy"))
      bytes += copy.at("args").at("to") == "gpu 1" ? number(copy, "bytes") : 0;
    CHECK(bytes == result.devices()[1].bytes_in);
  }

  TEST_CASE("events that touch still do when rounded, and no row has the tid 0") {
    std::ostringstream out;
    yoke::detail::trace_writer writer(out);
    for (int i = 0; i < 1000; ++i) writer.span("item", "t", {1, 0}, 3000 + i * 1e-5 / 7, 3000 + (i + 1) * 1e-5 / 7, {});
    writer.finish();
    const std::vector<json> items = events_of(json::parse(out.str()), "item");
    const auto nanoseconds = [](const json& time) { return std::llround(time.get<double>() * 1000); };
    std::size_t misfits = 0;
    for (std::size_t i = 1; i < items.size(); ++i) {
      const auto previous_end = nanoseconds(items[i - 1].at("ts")) + nanoseconds(items[i - 1].at("dur"));
      if (previous_end != nanoseconds(items[i].at("ts"))) ++misfits;
    }
    CHECK(misfits == 0);
    CHECK(items.at(999).at("tid") == 1);
  }

  TEST_CASE("every executor's runs go to one file, which is whole after each") {
    const traced file;
    counting work;
    work.counts.write()[0] = 5;
    yoke::executor first = plain_executor({yoke::host_device(1), yoke::emulated_device()});
    const yoke::report run = first.run(work.graph, 2);
    CHECK(file.indices_of("count") == 2 * counting::size);
    std::size_t bytes = 0;
    for (const json& copy : events_of(file.read(), "copy")) {
      CHECK(copy.at("args").at("buffer") == "buffer 1 of count");
      bytes += copy.at("args").at("to") == "1: emulated 1/1" ? number(copy, "bytes") : 0;
    }
    CHECK(bytes == run.devices()[1].bytes_in);
    CHECK(bytes > 0);

    plain_executor({yoke::host_device(1)}).run(work.graph);
    std::set<std::pair<std::size_t, std::size_t>> epochs_on_devices;
    for (const json& item : events_of(file.read(), "item"))
      epochs_on_devices.emplace(number(item, "epoch"), item.at("pid"));
    CHECK(epochs_on_devices == decltype(epochs_on_devices){{0, 0}, {0, 1}, {1, 0}, {1, 1}, {2, 2}});
    CHECK(file.read().at("yokeTraceVersion") == 2);
  }

  TEST_CASE("a real trace has the report's retunes") {
    const traced file;
    yoke::graph graph;
    graph.for_chunks("nap", 16, [](yoke::host_chunk chunk) {
      std::this_thread::sleep_for(std::chrono::microseconds(chunk.size() * (chunk.device() == 0 ? 10 : 20000)));
    });
    const yoke::report run = yoke::executor({yoke::host_device(1), yoke::host_device(1)}).run(graph, 8);
    const std::vector<json> retunes = events_of(file.read(), "retune");
    REQUIRE(retunes.size() == run.retunes().size());
    CHECK(retunes.at(0).at("name") == run.retunes().at(0).reason);
    CHECK(number(retunes.at(0), "epoch") == run.retunes().at(0).epoch);
  }

  TEST_CASE("runs that overlap have named rows of their own") {
    const traced file;
    std::latch both(2);
    yoke::graph one;
    yoke::graph other;
    for (yoke::graph* each : {&one, &other}) each->host_task("meet", [&] { both.arrive_and_wait(); });
    yoke::executor runner = plain_executor({yoke::host_device(2)});
    const yoke::run_handle beside = runner.run_async(one);
    runner.run(other);
    static_cast<void>(beside.wait());
    const std::vector<json> items = events_of(file.read(), "item");
    REQUIRE(items.size() == 2);
    CHECK(items[0].at("tid") != items[1].at("tid"));
    CHECK(std::max(start_of(items[0]), start_of(items[1])) <= std::min(end_of(items[0]), end_of(items[1])) + rounding);
    CHECK(events_of(file.read(), "").size() == 3);  // The device's name, and each row's.
  }

  TEST_CASE("a device with its own clock is put on the host's") {
    const traced file;
    far_clock clock;
    const auto open = [&](yoke::detail::completion_sink& sink) {
      clock.real = &sink;
      return yoke::detail::describe_emulated(1, SIZE_MAX, 10).open(clock);
    };
    const yoke::detail::device_descriptor descriptor{yoke::detail::device_kind::cuda, "gpu", open};
    yoke::graph graph;
    const yoke::node middle = graph.task("middle", [](yoke::host_chunk) {});
    graph.host_task("before", [] {}).precede(middle);
    middle.precede(graph.host_task("after", [] {}));
    plain_executor({yoke::detail::handles::make<yoke::device>(descriptor)}).run(graph, 3);
    const std::vector<json> items = events_of(file.read(), "item");
    REQUIRE(items.size() == 9);
    for (std::size_t i = 1; i < items.size(); ++i) CHECK(end_of(items[i - 1]) <= start_of(items[i]) + rounding);
  }

  TEST_CASE("a long epoch is written as it goes, and a throw leaves the file whole") {
    const traced file;
    yoke::graph pass;
    pass.host_task("step", [] {});
    yoke::graph graph;
    std::size_t bytes_meanwhile = 0;
    graph.repeat("loop", 4200, pass).precede(graph.host_task("fail", [&] {
      bytes_meanwhile = std::filesystem::file_size(file.path);
      throw std::domain_error("on purpose");
    }));
    CHECK_THROWS_AS(plain_executor({yoke::host_device(1)}).run(graph), std::domain_error);
    CHECK(bytes_meanwhile > 400'000);
    const std::vector<json> items = events_of(file.read(), "item");
    CHECK(items.size() == 4201);
    CHECK(items.back().at("name") == "fail");
  }

  TEST_CASE("names stay text, and %p is the process") {
    traced file("%p-%p.json");
    file.path = file.folder / (std::to_string(::getpid()) + '-' + std::to_string(::getpid()) + ".json");
    const std::string sound = "\"},\\ <b>\n\x01 Ω 日本 😀 ";
    const counting work(sound + "\xFF \xC0\xAF \xED\xA0\x80 \xF4\x90\x80\x80 \xE2\x82");
    plain_executor({yoke::host_device(1)}).run(work.graph);
    CHECK(file.indices_of(sound + "� �� ��� ���� ��") == counting::size);
  }

  TEST_CASE("a trace that cannot be written costs a note and no result") {
    SUBCASE("no such folder") {
      const traced file("missing/trace.json");
      CHECK(note_of_a_run() == text("YOKE_TRACE: cannot write \"" + file.path + "\": No such file or directory"));
    }
    SUBCASE("a file of another kind is kept") {
      const traced file;
      std::ofstream(file.path) << "[1]";
      CHECK(note_of_a_run() == Contains("other than a trace"));
      CHECK(file.read().at(0) == 1);
    }
    SUBCASE("another writer has it") {
      const traced file;
      const int held = ::open(file.path.c_str(), O_RDWR | O_CREAT, 0600);
      REQUIRE(::flock(held, LOCK_EX) == 0);
      CHECK(note_of_a_run() == Contains("put %p in the name"));
      ::close(held);
    }
    SUBCASE("room runs out, and what was written stays valid") {
      const traced file;
      plain_executor({yoke::host_device(1)}).run(counting().graph);
      rlimit before{};
      REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
      const rlimit tight{std::filesystem::file_size(file.path) + 50, before.rlim_max};
      ::setrlimit(RLIMIT_FSIZE, &tight);
      const doctest::String note = note_of_a_run();
      ::setrlimit(RLIMIT_FSIZE, &before);
      CHECK(note == Contains("File too large"));
      CHECK(file.indices_of("count") == counting::size);
    }
  }

  TEST_CASE("an old trace is replaced") {
    const traced file;
    std::ofstream(file.path) << yoke::detail::trace_writer::opening << std::string(10'000, 'x');
    plain_executor({yoke::host_device(1)}).run(counting().graph);
    CHECK(file.indices_of("count") == counting::size);
  }
}

}  // namespace observe_test
