// What users control and what they are told. The conformance suite covers results.
#include <yoke/detail/process/fork_join.hpp>
#include <yoke/profile.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <latch>
#include <mutex>
#include <random>
#include <sstream>
#include <thread>

using doctest::Contains;
namespace fs = std::filesystem;

TEST_SUITE_BEGIN("executor");

namespace {

std::vector<yoke::device> three_devices() {
  return {yoke::host_device(2), yoke::emulated_device(), yoke::host_device(1)};
}

/// A task that writes down its chunks.
struct chunk_log {
  std::mutex mutex;
  std::vector<yoke::host_chunk> chunks;
  yoke::graph graph;
  yoke::node task;

  explicit chunk_log(std::size_t size)
      : task(graph.for_chunks("logged", size, [this](yoke::host_chunk chunk) {
          const std::scoped_lock lock(mutex);
          chunks.push_back(chunk);
        })) {}

  std::vector<std::size_t> indices_by_device() {
    std::vector<std::size_t> counts(3);
    for (const yoke::host_chunk& chunk : std::exchange(chunks, {})) counts[chunk.device()] += chunk.size();
    return counts;
  }
};

struct scratch_folder {
  fs::path path = fs::temp_directory_path() / ("yoke-test-" + std::to_string(std::random_device{}()));

  scratch_folder() { fs::create_directory(path); }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

std::string contents(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file).rdbuf();
  return text.str();
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

/// The sample of version 1, as if it had been made on this machine.
std::string sample_profile() {
  return replaced(contents(YOKE_SAMPLES "/profile-v1.json"), "Example CPU", yoke::detail::processor_name());
}

struct items_of_ten {
  [[nodiscard]] static yoke::policy_rules rules(std::size_t /*devices*/) {
    return {.weights = {0, 1, 0}, .steal = false, .retune = false};
  }
  [[nodiscard]] static std::size_t item_size(const yoke::item_request& /*request*/) { return 10; }
};

constexpr auto nothing = [](auto... /*arguments*/) {};

}  // namespace

TEST_CASE("pinned ratios hold, and a zero keeps a device out") {
  chunk_log log(1000);
  log.task.pin({1, 0, 3});
  yoke::executor(three_devices()).run(log.graph, 10);
  CHECK(log.indices_by_device() == std::vector<std::size_t>{2500, 0, 7500});
}

TEST_CASE("only_on keeps a task to its devices") {
  chunk_log log(1000);
  log.task.only_on({1});
  yoke::executor(three_devices()).run(log.graph, 10);
  CHECK(log.indices_by_device() == std::vector<std::size_t>{0, 10'000, 0});
}

TEST_CASE("every chunk is aligned, and none is under the minimum") {
  for (const std::size_t size : {1001U, 4096U, 100'003U}) {
    chunk_log log(size);
    log.task.align(48).min_item(100);
    yoke::executor(three_devices()).run(log.graph, 20);
    CHECK(std::ranges::all_of(log.chunks, [](auto chunk) { return chunk.begin() % 48 == 0 && chunk.size() >= 100; }));
    const auto counts = log.indices_by_device();
    CHECK(counts[0] + counts[1] + counts[2] == 20 * size);
  }
}

TEST_CASE("limits that cannot hold are errors naming the task") {
  chunk_log log(10);
  yoke::executor executor(three_devices());
  CHECK_THROWS_WITH_AS(log.task.pin({0, 0, 0}), Contains("\"logged\""), yoke::error);
  CHECK_THROWS_WITH_AS(log.task.pin({}), Contains("\"logged\""), yoke::error);
  CHECK_THROWS_WITH_AS(log.task.pin({2, -1, 0}), Contains("\"logged\""), yoke::error);
  CHECK_THROWS_WITH_AS(log.task.align(0), Contains("\"logged\""), yoke::error);
  log.task.pin({1, 1});
  CHECK_THROWS_WITH_AS(executor.run(log.graph), Contains("2 ratios"), yoke::error);
  log.task.pin({1, 1, 1}).only_on({3});
  CHECK_THROWS_WITH_AS(executor.run(log.graph), Contains("device 3"), yoke::error);
  CHECK(log.chunks.empty());
}

TEST_CASE("every stock policy runs each index once, and a user's own is obeyed") {
  chunk_log log(1000);
  const auto counts_under = [&](const auto& policy) {
    yoke::executor(three_devices(), policy).run(log.graph, 3);
    return log.indices_by_device();
  };
  const auto total = [](const std::vector<std::size_t>& counts) { return counts[0] + counts[1] + counts[2]; };
  CHECK(counts_under(yoke::policies::even{}) == std::vector<std::size_t>{999, 1002, 999});
  CHECK(counts_under(yoke::policies::static_weighted{{1, 2, 7}}) == std::vector<std::size_t>{300, 600, 2100});
  CHECK(total(counts_under(yoke::policies::dynamic_chunks{})) == 3000);
  CHECK(total(counts_under(yoke::policies::weighted_guided{{1, 2, 7}})) == 3000);
  CHECK(total(counts_under(yoke::policies::stealing{})) == 3000);
  CHECK(yoke::executor(three_devices(), items_of_ten{}).run(log.graph).devices()[1].items == 100);
  CHECK_THROWS_AS(yoke::executor(three_devices(), yoke::policies::static_weighted{{1, 2}}), yoke::error);
}

TEST_CASE("the others finish a blocked device's share") {
  constexpr std::size_t size = 100'000;
  std::atomic<std::size_t> done = 0;
  yoke::graph graph;
  graph.for_chunks("blocks", size, [&](yoke::host_chunk chunk) {
    while (chunk.device() == 0 && done + chunk.size() < size) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    done += chunk.size();
  });
  const yoke::report report = yoke::executor({yoke::host_device(1), yoke::host_device(1)}).run(graph);
  CHECK(report.devices()[0].items == 1);
  CHECK(done == size);
}

TEST_CASE("devices that outnumber the cores all run at once") {
  const std::size_t count = 2 * std::thread::hardware_concurrency() + 1;
  std::latch everyone(static_cast<std::ptrdiff_t>(count));
  yoke::graph graph;
  graph.for_chunks("meet", count, [&](yoke::host_chunk /*chunk*/) { everyone.arrive_and_wait(); });
  const yoke::report report =
      yoke::executor(std::vector(count, yoke::host_device(1)), yoke::policies::even{}).run(graph);
  CHECK(report.devices().back().indices == 1);
}

TEST_CASE("on the CPU, a body works in the user's own memory") {
  std::vector<int> values(1000);
  std::atomic<bool> in_place = true;
  yoke::graph graph;
  graph.for_each("look", values.size(), yoke::update(yoke::borrow(values)), [&](std::size_t i, yoke::view<int> seen) {
    if (&seen[i] != &values[i]) in_place = false;
  });
  CHECK(yoke::executor({yoke::host_device()}).run(graph).devices()[0].indices == 1000);
  CHECK(in_place);
}

TEST_CASE("a declaration that cannot be right is an error naming the task, and adds nothing") {
  const yoke::buffer<int> data(10);
  constexpr std::size_t huge = std::size_t{1} << 40U;
  const auto shifted = [](yoke::range part) { return yoke::range{part.begin + 1, part.end + 1}; };
  const auto clash_at_7 = [](yoke::range part) { return yoke::range{part.begin == 7 ? 6 : part.begin, part.end}; };
  yoke::graph graph;
  CHECK_THROWS_WITH_AS(graph.for_each("t", SIZE_MAX, nothing), Contains("\"t\": its size"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", yoke::shape{huge, huge}, nothing), Contains("overflows"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 11, yoke::read(data), nothing), Contains("exceeds buffer 1"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", yoke::shape{10, 2}, yoke::update(data), nothing), Contains("columns"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 10, yoke::read(data, shifted), nothing), Contains("[1, 11)"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 10, yoke::update(data, yoke::whole), nothing), Contains("race"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 10, yoke::update(data, clash_at_7), nothing), Contains("sides of 7"),
                       yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 10, yoke::read(data, yoke::halo(1)), yoke::update(data), nothing),
                       Contains("race on buffer 2"), yoke::error);
  CHECK_THROWS_WITH_AS(graph.for_each("t", 1, yoke::read(data, yoke::periodic(1)), yoke::update(data), nothing),
                       Contains("periodic"), yoke::error);
  CHECK_THROWS_AS(yoke::buffer<int>(huge, huge), yoke::error);
  CHECK(yoke::executor(three_devices()).run(graph).devices()[0].items == 0);
}

TEST_CASE("what would wait for its own run is an error, not a hang") {
  const yoke::buffer<int> data(10);
  yoke::executor executor(three_devices());
  yoke::executor other({yoke::host_device(1)});
  chunk_log inner(10);
  yoke::graph sharing;
  sharing.for_each("shares", 10, yoke::update(data), nothing);
  const auto from_a_body = [&](std::function<void()> step) {
    yoke::graph outer;
    outer
        .task("outer", yoke::update(data),
              [step = std::move(step)](yoke::host_chunk /*chunk*/, yoke::view<int> /*data*/) { step(); })
        .only_on({1});
    executor.run(outer);
  };
  CHECK_THROWS_AS(from_a_body([&] { executor.run(sharing); }), yoke::error);
  CHECK_THROWS_AS(from_a_body([&] { other.run(sharing); }), yoke::error);
  CHECK_THROWS_AS(from_a_body([&] { static_cast<void>(data.read()); }), yoke::error);
  from_a_body([&] { other.run(inner.graph); });
  CHECK(inner.indices_by_device()[0] == 10);
  CHECK_THROWS_AS(other.run_until(sharing, [&] { return other.run(sharing).epochs() > 0; }), yoke::error);
}

TEST_CASE("a predicate may run a second graph, whose bodies read the first one's buffers and take its memory") {
  const yoke::buffer<int> trained(2000);
  const yoke::buffer<int> scores(1000);
  yoke::graph train;
  train.for_each("train", 2000, yoke::update(trained), [](std::size_t i, yoke::view<int> out) { ++out[i]; });
  std::atomic<int> seen = 0;
  yoke::graph evaluate;
  const yoke::node first = evaluate.task("first", [](yoke::host_chunk /*chunk*/) {});
  first.precede(evaluate.task("score", yoke::overwrite(scores),
                              [&](yoke::host_chunk /*chunk*/, yoke::view<int> /*out*/) { seen = trained.read()[7]; }));
  yoke::executor executor({yoke::emulated_device({.memory_bytes = 10'000})});
  CHECK(executor.run_until(train, [&] { return executor.run(evaluate).epochs() == 1 && seen == 3; }).epochs() == 3);
}

TEST_CASE("a run that waits for one buffer does not keep the others from a predicate") {
  for (const bool reversed : {false, true}) {
    const std::array buffers{yoke::buffer<int>(1), yoke::buffer<int>(1)};
    const yoke::buffer<int>& shared = buffers[reversed ? 0 : 1];
    const yoke::buffer<int>& other = buffers[reversed ? 1 : 0];
    yoke::graph holding;
    holding.host_task("holds", yoke::update(shared), nothing);
    yoke::graph waiting;
    waiting.host_task(
        "waits", yoke::update(other), yoke::read(holding.epoch()), yoke::update(shared),
        [](yoke::view<int> out, std::size_t epochs, yoke::view<int> /*shared*/) { out[0] = static_cast<int>(epochs); });
    std::jthread rival;
    yoke::executor({yoke::host_device(1)}).run_until(holding, [&] {
      if (!rival.joinable()) rival = std::jthread([&] { yoke::executor({yoke::host_device(1)}).run(waiting); });
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      return other.read()[0] != 0 || holding.epoch().get() == 5;
    });
    rival.join();
    CHECK(other.read()[0] == 5);
  }
}

TEST_CASE("run may be called from a oneTBB loop while its bodies use oneTBB") {
  yoke::executor executor({yoke::host_device(1)});
  std::atomic<int> calls = 0;
  tbb::task_arena arena;
  yoke::detail::fork_join(arena, 64, [&](std::size_t /*iteration*/) {
    yoke::graph graph;
    graph.host_task("nested", [&] {
      yoke::detail::fork_join(arena, 4, [&](std::size_t /*part*/) {
        std::this_thread::sleep_for(std::chrono::microseconds(100));
        ++calls;
      });
    });
    executor.run(graph);
  });
  CHECK(calls == 256);
}

TEST_CASE("indices too large for one device run on another, and are not stolen back") {
  const yoke::buffer<char> data(64 * 8000);
  const auto rows_of = [](yoke::range part) {
    return yoke::range{part.begin < 56 ? part.begin : part.begin * 8000, part.end <= 56 ? part.end : part.end * 8000};
  };
  yoke::graph graph;
  graph.for_chunks("uneven", 64, yoke::read(data, rows_of),
                   [](yoke::host_chunk chunk, yoke::view<const char> /*data*/) {
                     std::this_thread::sleep_for(std::chrono::milliseconds(chunk.size()));
                   });
  const yoke::report report =
      yoke::executor({yoke::host_device(1), yoke::emulated_device({.memory_bytes = 4096})}).run(graph, 3);
  CHECK(report.devices()[0].indices + report.devices()[1].indices == 3 * 64);
}

TEST_CASE("tasks that share borders do not multiply their minimums") {
  const yoke::buffer<char> data(100'000);
  yoke::graph graph;
  graph.for_each("a", data.rows(), yoke::update(data), nothing).min_item(1000);
  graph.for_each("b", data.rows(), yoke::update(data), nothing).min_item(1001);
  CHECK(yoke::executor(three_devices(), yoke::policies::even{}).run(graph).devices()[1].share ==
        doctest::Approx(1.0 / 3).epsilon(0.01));
}

TEST_CASE("a cycle through an accumulation names both of its tasks") {
  const yoke::buffer<int> data(4);
  yoke::graph graph;
  const yoke::node reader = graph.for_each("reader", 4, yoke::read(data), nothing);
  graph.for_each("summer", 4, yoke::accumulate(data), nothing).precede(reader);
  yoke::executor executor(three_devices());
  CHECK_THROWS_WITH_AS(executor.run(graph), Contains("\"reader\" waits for \"summer\""), yoke::error);
}

TEST_CASE("a profile of version 1 opens whole, and is saved as it was") {
  const scratch_folder folder;
  std::ofstream(folder.path / "old.json") << sample_profile();
  yoke::executor executor({yoke::host_device(1), yoke::host_device(1)});
  CHECK_FALSE(yoke::load_profile(executor, folder.path / "none.json"));
  REQUIRE(yoke::load_profile(executor, folder.path / "old.json"));
  yoke::save_profile(executor, folder.path / "new.json");

  const auto before = nlohmann::json::parse(sample_profile()).flatten();
  const auto after = nlohmann::json::parse(contents(folder.path / "new.json")).flatten();
  REQUIRE(after.size() == before.size());
  for (const auto& entry : before.items()) {
    const auto& saved = after.at(entry.key());
    CHECK((saved.is_number()
               ? std::abs(saved.get<double>() / entry.value().get<double>() - 1) < 1e-9 || saved == entry.value()
               : saved == entry.value()));
  }
  CHECK(std::distance(fs::directory_iterator(folder.path), {}) == 2);
}

TEST_CASE("a profile from other hardware is ignored with a note") {
  const scratch_folder folder;
  std::ofstream(folder.path / "p.json") << sample_profile();
  yoke::executor executor(three_devices());
  CHECK_FALSE(yoke::load_profile(executor, folder.path / "p.json"));
  const yoke::report report = executor.run(chunk_log(10).graph);
  REQUIRE(report.notes().size() == 1);
  CHECK(report.notes()[0].find("other hardware") != std::string::npos);
}

TEST_CASE("gather brings a device only the rows that it reads") {
  constexpr std::size_t columns = 256;
  const yoke::buffer<int> table(4000, columns);
  std::ranges::fill(table.write(), 3);
  const yoke::buffer indices(std::vector<std::size_t>(64, 3999));
  yoke::graph graph;
  const auto last = [](std::size_t i, yoke::view<const int> rows) { return rows(i, columns - 1); };
  const auto total = graph.reduce("sum", 64, 0, std::plus{}, yoke::gather(table, indices), last);
  yoke::node(total).pin({3, 1});
  const yoke::report report =
      yoke::executor(std::vector(2, yoke::emulated_device({.memory_bytes = 100'000}))).run(graph);
  CHECK(total.get() == 3 * 64);
  CHECK(report.devices()[0].bytes_in == 48 * columns * sizeof(int));
  CHECK(report.devices()[1].bytes_in == 16 * columns * sizeof(int));
  CHECK_THROWS_WITH_AS(yoke::gather(table, table), Contains("one column"), yoke::error);
}

TEST_CASE("a damaged profile is an error that leaves the file alone") {
  const scratch_folder folder;
  const fs::path file = folder.path / "p.json";
  const std::string good = sample_profile();
  yoke::executor executor({yoke::host_device(1), yoke::host_device(1)});
  for (const std::string& damaged :
       {good.substr(0, good.size() / 2), replaced(good, "\"version\": 1", "\"version\": 2"),
        replaced(good, "3e-06", "-1"), std::string(R"({"a user's": "other file"})")}) {
    std::ofstream(file) << damaged;
    CHECK_THROWS_WITH_AS(yoke::load_profile(executor, file), Contains("p.json"), yoke::error);
    CHECK_THROWS_AS(yoke::save_profile(executor, file), yoke::error);
    CHECK(contents(file) == damaged);
  }
  CHECK_THROWS_WITH_AS(yoke::save_profile(executor, folder.path / "no" / "p.json"), Contains("cannot be written"),
                       yoke::error);
}

TEST_SUITE_END();
