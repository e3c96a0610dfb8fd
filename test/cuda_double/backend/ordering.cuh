#pragma once

#include <cstddef>
#include <cstdint>
#include <future>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "fixtures.cuh"

// Runs in order with the application's own stream. The stand-in defers work, and reports any race.
namespace cuda_double {

struct double_all {
  __device__ void operator()(word* values, std::size_t count) const {
    for (std::size_t i = 0; i < count; ++i) values[i] *= 2;
  }
};

/// The application doubles its data on its stream, and the graph counts in the same memory.
struct shared_data {
  static constexpr std::size_t size = 300;

  void queue_doubling(cudaStream_t on) const { conformance::launch_call(on, double_all{}, own.span().data(), size); }

  void enqueue_doubling(yoke::stream_executor& ordered) const {
    ordered.enqueue([this](cudaStream_t on) { queue_doubling(on); });
  }

  /// After each 'd' for a doubling and 'r' for an epoch.
  [[nodiscard]] static words after(const std::string& steps) {
    words values(size, 1);
    for (const char step : steps) {
      for (std::size_t i = 0; i < size; ++i) values[i] += step == 'd' ? values[i] : i + 1;
    }
    return values;
  }

  gpu_words own{words(size, 1)};
  yoke::buffer<word> lent = own.borrowed();
  yoke::graph graph = counting_in(lent);
};

TEST_CASE("runs and the caller's kernels alternate on its stream, and the caller never waits") {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    machine host({.gpus = {{}, {}}, .seed = seed});
    const shared_data data;
    const yoke::executor devices({yoke::cuda_device(0), yoke::cuda_device(1), yoke::host_device(1)},
                                 yoke::policies::even{});
    yoke::stream_executor ordered(devices, 0, data.own.stream());
    std::vector<yoke::run_handle> runs;
    host.hold(true);  // So any wait for the GPU would never end.
    data.queue_doubling(data.own.stream());
    for (int round = 0; round < 3; ++round) {
      runs.push_back(ordered.run_async(data.graph, 2));
      data.enqueue_doubling(ordered);
    }
    CHECK_FALSE(runs.front().done());
    host.hold(false);
    ordered.flush();
    for (const yoke::run_handle& run : runs) CHECK(run.done());
    CHECK_WORDS(data.own.values(), shared_data::after("drrdrrdrrd"));
  }
}

TEST_CASE("every kind of run is ordered, and after one that blocks the stream can be used directly") {
  const machine host;
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  const std::size_t before = bytes_over_links(host);
  data.queue_doubling(data.own.stream());
  ordered.run(data.graph);
  data.queue_doubling(data.own.stream());
  ordered.run_until(data.graph, [] { return true; });
  data.enqueue_doubling(ordered);
  ordered.run(data.graph, 2, yoke::in_flight{2});
  CHECK(bytes_over_links(host) == before);
  CHECK_WORDS(data.own.values(), shared_data::after("drdrdrr"));
}

TEST_CASE("runs that share nothing but the stream keep their order, and outlive their stream_executor") {
  machine host;
  const raw_stream stream;
  const yoke::executor devices({yoke::host_device(2)});
  std::vector<int> order;
  std::vector<yoke::run_handle> runs;
  {
    yoke::stream_executor ordered(devices, 0, stream);
    host.hold(true);
    for (int job = 0; job < 12; ++job) {
      yoke::graph graph;
      graph.host_task("note", [&order, job] { order.push_back(job); });
      runs.push_back(ordered.run_async(graph));
    }
  }
  host.hold(false);
  runs.back().wait();  // Which sends it to the front of the executor's queue.
  CHECK(order == std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
}

TEST_CASE("the legacy default stream can order a run") {
  const machine host({.strict = false});
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, cudaStreamLegacy);
  data.queue_doubling(nullptr);
  ordered.run(data.graph);
  CHECK_WORDS(data.own.values(), shared_data::after("dr"));
}

TEST_CASE("enqueued work goes on after a run that throws or is stopped") {
  machine host;
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  SUBCASE("a throw") {
    const yoke::run_handle run = ordered.run_until_async(data.graph, []() -> bool { throw std::domain_error(""); });
    data.enqueue_doubling(ordered);
    ordered.flush();
    CHECK_THROWS_AS(run.wait(), std::domain_error);
    CHECK_WORDS(data.own.values(), shared_data::after("rd"));
  }
  SUBCASE("a stop") {
    std::stop_source stop;
    const auto ask_for_stop = [&stop] { return !stop.request_stop(); };
    const yoke::run_handle run = ordered.run_until_async(data.graph, ask_for_stop, stop.get_token());
    data.enqueue_doubling(ordered);
    ordered.flush();
    CHECK(run.wait().stopped());
    CHECK_WORDS(data.own.values(), shared_data::after("rd"));
  }
  SUBCASE("a stop while the stream is still busy") {
    host.hold(true);
    data.queue_doubling(data.own.stream());
    const yoke::run_handle run = ordered.run_async(data.graph);
    data.enqueue_doubling(ordered);
    run.request_stop();
    CHECK(run.wait().stopped());
    host.hold(false);
    ordered.flush();
    CHECK_WORDS(data.own.values(), shared_data::after("dd"));
  }
}

TEST_CASE("a failure of enqueued work is thrown once, by the next run or flush") {
  const machine host({.gpus = {{}, {}}});
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  ordered.enqueue([](cudaStream_t /*stream*/) { throw std::domain_error(""); });
  CHECK_THROWS_AS(ordered.run(data.graph), std::domain_error);
  ordered.enqueue([](cudaStream_t /*stream*/) { cudaSetDevice(99); });
  const std::string left = error_from([&ordered] { ordered.flush(); });
  CHECK_MENTIONS(left, "a CUDA call in enqueued work failed");
  ordered.enqueue([](cudaStream_t /*stream*/) { cudaSetDevice(1); });
  data.enqueue_doubling(ordered);
  ordered.run(data.graph);
  CHECK_WORDS(data.own.values(), shared_data::after("dr"));
}

TEST_CASE("a fault in the caller's kernel fails the run behind it") {
  machine host;
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  host.fault_kernel(0);
  data.queue_doubling(data.own.stream());
  const std::string message = error_from([&ordered, &data] { ordered.run(data.graph); });
  CHECK_MENTIONS(message, "reported a fault");
}

TEST_CASE("enqueued work may read a buffer that a later run will use") {
  const machine host;
  const shared_data data;
  yoke::stream_executor ordered(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  std::promise<void> launched;
  words seen;
  const yoke::run_handle first = ordered.run_async(data.graph);
  ordered.enqueue([&launched, &seen, &data](cudaStream_t /*stream*/) {
    launched.get_future().wait();
    const std::span<const word> values = data.lent.read();
    seen.assign(values.begin(), values.end());
  });
  const yoke::run_handle second = ordered.run_async(data.graph);
  launched.set_value();
  ordered.flush();
  CHECK_WORDS(seen, shared_data::after("r"));
}

TEST_CASE("a run that finds its stream in a capture throws and runs nothing, and the next is right") {
  machine host;
  const shared_data data;
  const yoke::executor devices(yoke::cuda_devices());
  yoke::stream_executor ordered(devices, 0, data.own.stream());
  host.mark_captured(data.own.stream(), true);
  const std::string running = error_from([&ordered, &data] { ordered.run(data.graph); });
  CHECK_MENTIONS(running, "is being captured");
  const std::string making =
      error_from([&devices, &data] { const yoke::stream_executor second(devices, 0, data.own.stream()); });
  CHECK_MENTIONS(making, "is being captured");
  host.mark_captured(data.own.stream(), false);
  ordered.run(data.graph);
  CHECK_WORDS(data.own.values(), shared_data::after("r"));
}

TEST_CASE("a stream_executor takes its order along when it is moved") {
  const machine host;
  const shared_data data;
  yoke::stream_executor first(yoke::executor(yoke::cuda_devices()), 0, data.own.stream());
  data.enqueue_doubling(first);
  yoke::stream_executor second = std::move(first);
  second.run(data.graph);
  CHECK_WORDS(data.own.values(), shared_data::after("dr"));
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_THROWS_AS(first.run(data.graph), yoke::error);
  CHECK_THROWS_AS(first.flush(), yoke::error);
  // NOLINTEND(bugprone-use-after-move)
}

TEST_CASE("a stream that yoke cannot use, and a wait that could not end, are refused with the reason") {
  machine host({.gpus = {{}, {}}});
  const shared_data data;
  const yoke::executor devices(yoke::cuda_devices());
  const auto check_refused = [&devices](int ordinal, cudaStream_t stream, const char* reason) {
    const std::string message =
        error_from([&devices, ordinal, stream] { const yoke::stream_executor ordered(devices, ordinal, stream); });
    CHECK_MENTIONS(message, reason);
  };
  check_refused(0, nullptr, "pass cudaStreamLegacy");
  check_refused(0, cudaStreamPerThread, "cannot reach cudaStreamPerThread");
  check_refused(2, data.own.stream(), "there is no gpu 2");
  check_refused(1, data.own.stream(), "which must be on this GPU");
  CHECK(host.take_violations().size() == 1);

  yoke::stream_executor ordered(devices, 0, data.own.stream());
  CHECK_THROWS_AS(ordered.enqueue(nullptr), yoke::error);
  const auto nest = [&ordered] { return ordered.run(yoke::graph()).epochs() == 1; };
  const std::string in_a_run = error_from([&ordered, &data, &nest] { ordered.run_until(data.graph, nest); });
  CHECK_MENTIONS(in_a_run, "from inside a run or enqueued work");
  ordered.enqueue([&ordered](cudaStream_t /*stream*/) { ordered.flush(); });
  const std::string in_work = error_from([&ordered] { ordered.flush(); });
  CHECK_MENTIONS(in_work, "from inside a run or enqueued work");
}

}  // namespace cuda_double
