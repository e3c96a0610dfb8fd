// How yoke meets the application's own memory and CUDA code.
#include "gpus.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <mutex>
#include <set>
#include <utility>

namespace yoke::test {
namespace {

constexpr std::size_t elements = 5'000'003;  // Two pinning windows and a part of a third.

void check_round_trip(std::span<const int> memory) {
  const buffer<int> out(memory.size());
  graph tasks;
  tasks.for_chunks("copy", memory.size(), read(borrow(memory)), overwrite(out), copy_rows{});
  executor(gpus(2)).run(tasks);
  CHECK(std::ranges::equal(out.read(), memory));
}

std::size_t pinned_bytes() {
  const std::scoped_lock lock(detail::process_pins().mutex);
  return detail::process_pins().bytes;
}

/// Like a library's handle, it remembers where it was made, and must be destroyed there.
class handle {
 public:
  handle(const cuda_chunk& chunk, std::atomic<int>& alive) : made_for(chunk), alive_(alive) { ++alive_; }
  handle(const handle&) = delete;
  handle& operator=(const handle&) = delete;
  ~handle() {
    int current = -1;
    if (cudaGetDevice(&current) == cudaSuccess && current == made_for.ordinal()) --alive_;
  }

  cuda_chunk made_for;

 private:
  std::atomic<int>& alive_;
};

/// The user's own device memory.
class gpu_ints {
 public:
  explicit gpu_ints(const std::vector<int>& values) : count_(values.size()) {
    REQUIRE(cudaMalloc(&data_, count_ * sizeof(int)) == cudaSuccess);
    REQUIRE(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking) == cudaSuccess);
    REQUIRE(cudaEventCreateWithFlags(&copied_, cudaEventBlockingSync) == cudaSuccess);
    copy(data_, values.data());
  }
  gpu_ints(const gpu_ints&) = delete;
  gpu_ints& operator=(const gpu_ints&) = delete;
  ~gpu_ints() {
    cudaEventDestroy(copied_);
    cudaStreamDestroy(stream_);
    cudaFree(data_);
  }

  [[nodiscard]] std::span<int> span() const { return {static_cast<int*>(data_), count_}; }
  [[nodiscard]] cudaStream_t stream() const { return stream_; }

  [[nodiscard]] std::vector<int> values() const {
    std::vector<int> fetched(count_);
    copy(fetched.data(), data_);
    return fetched;
  }

 private:
  void copy(void* to, const void* from) const {
    REQUIRE(cudaMemcpyAsync(to, from, count_ * sizeof(int), cudaMemcpyDefault, stream_) == cudaSuccess);
    REQUIRE(cudaEventRecord(copied_, stream_) == cudaSuccess);
    REQUIRE(cudaEventSynchronize(copied_) == cudaSuccess);
  }

  std::size_t count_;
  void* data_ = nullptr;
  cudaStream_t stream_ = nullptr;
  cudaEvent_t copied_ = nullptr;
};

}  // namespace

TEST_CASE("memory of any size and alignment makes the round trip") {
  const std::vector<int> values = distinct_values(elements);
  for (const std::size_t count : {std::size_t{1}, std::size_t{65'535}, std::size_t{65'537}, elements - 1}) {
    CAPTURE(count);
    check_round_trip(std::span(values).subspan(1, count));
  }
  CHECK(pinned_bytes() == 0);
}

TEST_CASE("pinned memory stays within its budget, and the rest is staged") {
  constexpr std::size_t budget = std::size_t{9} << 20;
  const std::vector<int> expected = distinct_values(elements);
  const buffer<int> in(expected);
  const buffer<int> out(elements);
  graph tasks;
  tasks.for_chunks("copy", elements, read(in), overwrite(out), copy_rows{});
  executor(gpus(2, {.pinned_bytes = budget})).run(tasks);
  CHECK(std::ranges::equal(out.read(), expected));
  CHECK(pinned_bytes() > 0);
  CHECK(pinned_bytes() <= budget);
}

TEST_CASE("read-only pages can be borrowed") {
  const std::size_t bytes = elements * sizeof(int);
  void* const pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  std::ranges::copy(distinct_values(elements), static_cast<int*>(pages));
  REQUIRE(mprotect(pages, bytes, PROT_READ) == 0);
  check_round_trip({static_cast<const int*>(pages), elements});
  munmap(pages, bytes);
}

TEST_CASE("memory that the user has registered can be borrowed, and stays registered") {
  std::vector<int> values = distinct_values(elements);
  std::span<int> registered(values);
  SUBCASE("all of it") {}
  SUBCASE("its start") { registered = registered.first(elements / 2); }
  SUBCASE("a little in the middle") { registered = registered.subspan(100'000, 50'000); }
  REQUIRE(cudaHostRegister(registered.data(), registered.size_bytes(), cudaHostRegisterPortable) == cudaSuccess);
  check_round_trip(values);
  CHECK(cudaHostUnregister(registered.data()) == cudaSuccess);
}

TEST_CASE("two buffers can borrow the same memory") {
  const std::vector<int> values = distinct_values(elements);
  const std::span<const int> all(values);
  const std::span<const int> most = all.subspan(3000);
  const buffer<int> first(all.size());
  const buffer<int> second(most.size());
  graph tasks;
  tasks.for_chunks("all", all.size(), read(borrow(all)), overwrite(first), copy_rows{});
  tasks.for_chunks("most", most.size(), read(borrow(most)), overwrite(second), copy_rows{});
  executor(gpus(2)).run(tasks);
  CHECK(std::ranges::equal(first.read(), all));
  CHECK(std::ranges::equal(second.read(), most));
}

TEST_CASE("set-ups run once for each device and stream, and their values end with the executor") {
  std::atomic<int> device_handles = 0;
  std::atomic<int> stream_handles = 0;
  std::atomic<int> effects = 0;
  std::atomic<int> misplaced = 0;
  const per_device on_device([&](cuda_chunk chunk) { return handle(chunk, device_handles); });
  const per_stream on_stream([&](cuda_chunk chunk) { return handle(chunk, stream_handles); });
  const per_device effect([&](cuda_chunk /*chunk*/) { ++effects; });
  std::mutex mutex;
  std::set<std::pair<std::size_t, std::size_t>> streams;

  graph tasks;
  tasks.for_chunks("use", 3000, [&](cuda_chunk chunk) {
    effect(chunk);
    if (on_device(chunk).made_for.device() != chunk.device()) ++misplaced;
    if (on_stream(chunk).made_for.stream() != chunk.stream()) ++misplaced;
    const std::scoped_lock lock(mutex);
    streams.emplace(chunk.device(), chunk.lane());
  });
  {
    executor runner(gpus(3), policies::even{});
    runner.run(tasks, 5);
    CHECK(effects == 3);
    CHECK(device_handles == 3);
    CHECK(std::cmp_equal(stream_handles.load(), streams.size()));
  }
  CHECK(misplaced == 0);
  CHECK(device_handles == 0);
  CHECK(stream_handles == 0);
}

TEST_CASE("a set-up that throws fails the run, and is tried again in the next") {
  int attempts = 0;
  const per_device flaky([&](cuda_chunk /*chunk*/) {
    if (++attempts == 1) throw error("not yet");
  });
  graph tasks;
  tasks.task("use", [&](cuda_chunk chunk) { flaky(chunk); });
  executor runner(gpus(1));
  CHECK(error_from([&] { runner.run(tasks); }) == "not yet");
  runner.run(tasks, 3);
  CHECK(attempts == 2);
}

TEST_CASE("the user's device memory enters and leaves a buffer without a trip through the host") {
  const std::vector<int> values = distinct_values(300'000);
  const gpu_ints source(values);
  const gpu_ints target(std::vector<int>(values.size()));
  const buffer<int> between(values.size() / 3, 3);
  graph tasks;
  copy_from_gpu(tasks, "enter", source.span(), between);
  copy_to_gpu(tasks, "leave", between, target.span());
  SUBCASE("on one device") {
    const report run = executor(gpus(1)).run(tasks);
    CHECK(run.devices().front().bytes_in == 0);
    CHECK(run.devices().front().bytes_out == 0);
  }
  SUBCASE("on several") { executor(gpus(3), policies::even{}).run(tasks); }
  CHECK(target.values() == values);
  CHECK(std::ranges::equal(between.read(), values));
}

TEST_CASE("runs work in borrowed device memory, in order with the user's stream") {
  const std::vector<int> values = distinct_values(300'000);
  const gpu_ints source(values);
  const gpu_ints in(std::vector<int>(values.size()));
  const gpu_ints out(std::vector<int>(values.size()));
  const gpu_ints target(std::vector<int>(values.size()));
  graph tasks;
  tasks.for_chunks("copy", values.size(), read(borrow_from_gpu(0, in.span())),
                   overwrite(borrow_from_gpu(0, out.span())), copy_rows{});
  int devices = 1;
  SUBCASE("on one device") {}
  SUBCASE("on several") { devices = 3; }
  const auto queue_copy = [&target](const gpu_ints& to, const gpu_ints& from) {
    return cudaMemcpyAsync(to.span().data(), from.span().data(), to.span().size_bytes(), cudaMemcpyDefault,
                           target.stream());
  };
  stream_executor ordered(executor(gpus(devices), policies::even{}), 0, target.stream());
  REQUIRE(queue_copy(in, source) == cudaSuccess);
  const run_handle run = ordered.run_async(tasks);
  ordered.enqueue([&](cudaStream_t /*stream*/) { queue_copy(target, out); });
  ordered.flush();
  const report made = run.wait();
  CHECK((made.devices().back().bytes_in == 0) == (devices == 1));
  CHECK(target.values() == values);
}

TEST_CASE("queued epochs use the user's device memory in turn, though yoke does not track it") {
  const std::vector<int> values = distinct_values(3000);
  const gpu_ints untracked(std::vector<int>(values.size()));
  const buffer<int> source(values);
  const buffer<int> target(values.size());
  graph tasks;
  const node leave = copy_to_gpu(tasks, "leave", source, untracked.span()).only_on({0});
  leave.precede(copy_from_gpu(tasks, "enter", untracked.span(), target).only_on({1}));
  // The stand-in reports a race if the next "leave" may overtake an "enter".
  CHECK(executor(gpus(2), replay_evenly{}).run(tasks, 40).replayed_epochs() == 37);
  CHECK(std::ranges::equal(target.read(), values));
}

TEST_CASE("a span of the wrong size, or in host memory, is an error naming the task") {
  const std::vector<int> on_host(10);
  graph tasks;
  CHECK(mentions(error_from([&] { copy_from_gpu(tasks, "short", on_host, buffer<int>(11)); }),
                 "\"short\": the GPU memory has 10"));
  copy_from_gpu(tasks, "misplaced", on_host, buffer<int>(10));
  CHECK(mentions(error_from([&] { executor(gpus(1)).run(tasks); }), "\"misplaced\": its span is not in GPU memory"));
}

TEST_CASE("an error that a body leaves pending fails its run, and not the next") {
  bool misbehave = true;
  graph tasks;
  tasks.task("careless", [&](cuda_chunk /*chunk*/) {
    if (misbehave) static_cast<void>(cudaSetDevice(-1));
  });
  executor runner(gpus(1));
  CHECK(mentions(error_from([&] { runner.run(tasks); }), "\"careless\""));
  misbehave = false;
  CHECK(runner.run(tasks).epochs() == 1);
}

TEST_CASE("the caller's pending error and current device are left as they were") {
  const int last = static_cast<int>(cuda_devices().size()) - 1;
  REQUIRE(cudaSetDevice(last) == cudaSuccess);
  REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  {
    const buffer<int> in(distinct_values(100'000));
    const buffer<int> out(in.rows());
    graph tasks;
    tasks.for_chunks("copy", in.rows(), read(in), overwrite(out), copy_rows{});
    executor(gpus(2)).run(tasks);
    CHECK(std::ranges::equal(out.read(), in.read()));
  }
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  int current = -1;
  CHECK(cudaGetDevice(&current) == cudaSuccess);
  CHECK(current == last);
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
}

TEST_CASE("bad options and partitions are refused with the reason") {
  CHECK(mentions(error_from([] { cuda_device(-1); }), "there is no gpu -1"));
  CHECK(mentions(error_from([] { cuda_device(4096); }), "there is no gpu 4096"));
  CHECK(mentions(error_from([] { cuda_device(0, {.memory_bytes = 0}); }), "memory_bytes"));
  for (const double seconds : {0.0, -1.0, std::numeric_limits<double>::quiet_NaN()}) {
    CHECK(mentions(error_from([&] { cuda_device(0, {.max_item_seconds = seconds}); }), "max_item_seconds"));
  }
  CHECK(mentions(error_from([] { partition(host_device(1), {8}); }), "not a whole GPU"));
  CHECK(mentions(error_from([] { partition(cuda_device(0), {}); }), "no parts"));
  CHECK(mentions(error_from([] { partition(cuda_device(0), {8, 0}); }), "at least one SM"));
  CHECK(mentions(error_from([] { partition(cuda_device(0), {4'000'000'000, 4'000'000'000}); }), "not 8000000000"));
}

}  // namespace yoke::test
