// A checker that cannot fail proves nothing, so each of the stand-in's rules is broken here on purpose.
#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "raw_cuda.hpp"

using namespace cuda_double;

namespace {

const machine_spec two_gpus{.gpus = {{}, {}}};

/// Whether the rule, and no other, has been broken since the last time of asking.
bool broke(machine& host, rule expected) {
  const auto found = host.take_violations();
  return !found.empty() && std::ranges::all_of(found, [&](const violation& one) { return one.broken == expected; });
}

/// The fate of a kernel that writes to `target` on a new stream of the current GPU.
cudaError_t poke(int* target) {
  const raw_stream stream;
  REQUIRE(stream.launch(store{target, 1}) == cudaSuccess);
  return stream.finish();
}

/// Runs `doomed` in a child process. 0 if it survives.
template <class Doomed>
int killing_signal(Doomed doomed) {
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_dump{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_dump);
    std::signal(SIGSEGV, SIG_DFL);  // Or the child would report its own death as a failed test.
    doomed();
    _exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace

TEST_CASE("correct use breaks no rule") {
  machine host;
  const raw_stream stream;
  const raw_block block(sizeof(int));
  REQUIRE(stream.launch(store{block.ints(), 42}) == cudaSuccess);
  CHECK(stream.fetch(block.ints()) == 42);
  CHECK(host.take_violations().empty());
}

TEST_CASE("fresh memory is poisoned") {
  const machine host;
  const raw_stream stream;
  const raw_block block(9 * mebibyte);
  CHECK(stream.fetch(block.ints()) == static_cast<int>(0xCDCDCDCD));
  CHECK(stream.fetch(block.ints() + 9 * mebibyte / sizeof(int) - 1) == static_cast<int>(0xCDCDCDCD));
}

TEST_CASE("host code that touches device memory dies") {
  const machine host;
  const raw_block block(sizeof(int));
  CHECK(killing_signal([&block] { *static_cast<volatile int*>(block.ints()) = 1; }) == SIGSEGV);
}

TEST_CASE("a kernel may touch only live memory of its own GPU") {
  machine host(two_gpus);
  const raw_block block(256);
  int* target = block.ints();
  int on_host = 0;
  SUBCASE("the host's") { target = &on_host; }
  SUBCASE("another GPU's") { cudaSetDevice(1); }
  SUBCASE("past the end") { target += 256 / sizeof(int); }
  SUBCASE("freed") { target = raw_block(256).ints(); }
  CHECK(poke(target) == cudaErrorIllegalAddress);
  CHECK(broke(host, rule::illegal_access));
}

TEST_CASE("the wrong current device is caught") {
  machine host(two_gpus);
  const raw_stream stream;
  const raw_block block(sizeof(int));
  cudaSetDevice(1);
  SUBCASE("in a launch") { CHECK(stream.launch(do_nothing{}) != cudaSuccess); }
  SUBCASE("in a fill") { CHECK(cudaMemsetAsync(block.ints(), 0, 1, stream) != cudaSuccess); }
  SUBCASE("in a record") { CHECK(cudaEventRecord(raw_event(), stream) != cudaSuccess); }
  SUBCASE("in a copy of pool memory") {
    void* pooled = nullptr;
    REQUIRE(cudaMallocAsync(&pooled, 1, stream) == cudaSuccess);
    CHECK(cudaMemcpyAsync(block.ints(), pooled, 1, cudaMemcpyDefault, stream) != cudaSuccess);
    cudaFreeAsync(pooled, stream);
  }
  CHECK(broke(host, rule::wrong_device));
}

TEST_CASE("a wait for an event that was never recorded is caught") {
  machine host;
  SUBCASE("on a stream") { cudaStreamWaitEvent(raw_stream(), raw_event()); }
  SUBCASE("on the host") { cudaEventSynchronize(raw_event()); }
  CHECK(broke(host, rule::unrecorded_event));
}

TEST_CASE("foreign pointers are caught") {
  machine host(two_gpus);
  const raw_stream stream;
  const raw_block block(16);
  std::array<int, 8> values{};
  SUBCASE("a copy that overruns") { cudaMemcpyAsync(block.ints(), values.data(), 17, cudaMemcpyDefault, stream); }
  SUBCASE("a copy the wrong way") { cudaMemcpyAsync(block.ints(), values.data(), 4, cudaMemcpyDeviceToHost, stream); }
  SUBCASE("a copy from the wrong GPU") { cudaMemcpyPeerAsync(block.ints(), 0, block.ints() + 1, 1, 4, stream); }
  SUBCASE("a free of a block's middle") { cudaFree(block.ints() + 1); }
  SUBCASE("a second free") { cudaFree(raw_block(1).ints()); }
  SUBCASE("unpinning what was not pinned") { cudaHostUnregister(values.data()); }
  CHECK(broke(host, rule::foreign_pointer));
}

TEST_CASE("a destroyed handle is caught") {
  machine host;
  cudaStream_t gone = raw_stream();
  CHECK(cudaEventRecord(raw_event(), gone) == cudaErrorInvalidResourceHandle);
  CHECK(broke(host, rule::foreign_handle));
}

TEST_CASE("a copy across the edge of a registration is caught") {
  machine host;
  const raw_stream stream;
  const raw_block block(64);
  std::array<std::byte, 64> bytes{};
  REQUIRE(cudaHostRegister(&bytes[16], 16, 0) == cudaSuccess);
  CHECK(cudaHostRegister(&bytes[31], 2, 0) == cudaErrorHostMemoryAlreadyRegistered);
  for (const std::size_t first : {0, 8, 24}) {
    CHECK(cudaMemcpyAsync(block.ints(), &bytes[first], 40 - first, cudaMemcpyDefault, stream) == cudaErrorInvalidValue);
    CHECK(broke(host, rule::straddling_copy));
  }
  cudaHostUnregister(&bytes[16]);
}

TEST_CASE("unordered uses of the same bytes are a race whatever the seed, and an event cures it") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    for (const bool ordered : {false, true}) {
      machine host({.seed = seed});
      const raw_stream first;
      const raw_stream second;
      const raw_event between;
      const raw_block block(8);
      cudaMemsetAsync(block.ints(), 1, 8, first);
      cudaEventRecord(between, first);
      if (ordered) cudaStreamWaitEvent(second, between);
      cudaMemsetAsync(block.ints() + 1, 2, 4, second);
      CHECK(broke(host, rule::race) != ordered);
      CHECK(first.finish() == cudaSuccess);
      CHECK(second.finish() == cudaSuccess);
    }
  }
}

TEST_CASE("freeing memory that work may still use is a race") {
  machine host;
  const raw_stream stream;
  cudaMemsetAsync(raw_block(8).ints(), 0, 8, stream);
  CHECK(broke(host, rule::race));
}

TEST_CASE("waits that spin are caught") {
  machine host;
  const raw_stream stream;
  const raw_event spinning(cudaEventDefault);
  host.hold(true);
  REQUIRE(stream.launch(do_nothing{}) == cudaSuccess);
  cudaEventRecord(spinning, stream);
  std::jthread releaser([&] {
    while (host.stats().sleeping_threads == 0) std::this_thread::yield();
    host.hold(false);
  });
  SUBCASE("for an event") { cudaEventSynchronize(spinning); }
  SUBCASE("for a stream") { cudaStreamSynchronize(stream); }
  SUBCASE("by polling") {
    while (cudaEventQuery(spinning) == cudaErrorNotReady) {
    }
  }
  CHECK(broke(host, rule::spinning_wait));
}

TEST_CASE("a wait that spins on an event without a timer is counted") {
  const machine host;
  const raw_stream stream;
  for (const unsigned sleeps : {0U, unsigned{cudaEventBlockingSync}}) {
    const raw_event event(cudaEventDisableTiming | sleeps);
    cudaEventRecord(event, stream);
    cudaEventSynchronize(event);
    CHECK(host.stats().spins_on_events == 1);
  }
}

TEST_CASE("the default stream, and streams that wait for it, are refused") {
  machine host;
  cudaStream_t stream = nullptr;
  SUBCASE("the default stream") { CHECK(cudaEventRecord(raw_event(), stream) != cudaSuccess); }
  SUBCASE("a blocking stream") { CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamDefault) != cudaSuccess); }
  CHECK(broke(host, rule::default_stream));
}

TEST_CASE("an empty grid is refused") {
  machine host;
  CHECK(raw_stream().launch(do_nothing{}, 0) == cudaErrorInvalidConfiguration);
  CHECK(broke(host, rule::bad_argument));
}

TEST_CASE("leaks are caught") {
  machine host;
  void* memory = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t event = nullptr;
  SUBCASE("device memory") { cudaMalloc(&memory, 1); }
  SUBCASE("a registration") { cudaHostRegister(static_cast<void*>(&memory), 1, 0); }
  SUBCASE("a stream") { cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking); }
  SUBCASE("an event") { cudaEventCreateWithFlags(&event, 0); }
  host.check_for_leaks();
  CHECK(broke(host, rule::leak));
}

TEST_CASE("a violation that nobody takes fails the test" * doctest::expected_failures(1)) {
  const machine host;
  cudaEventSynchronize(raw_event());
}
