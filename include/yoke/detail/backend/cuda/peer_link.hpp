#pragma once

#include <yoke/detail/backend/cuda/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Direct copies between two GPUs. Some hosts claim a link and then corrupt what crosses it, so each is tried first.
namespace yoke::detail {

/// One GPU's leave to touch another's memory. It is withdrawn at destruction unless kept.
class peer_grant {
 public:
  peer_grant(cuda_memory& visitor, cuda_memory& owner) : visitor_(visitor), owner_(owner) {
    int possible = 0;
    // Ask first: a pool accepts an impossible grant, and then fails its next allocation.
    owner.call([&](cuda_memory::tools& with) {
      pooled_ = with.heap.pooled();
      if (!owner.health().succeeded(cudaDeviceCanAccessPeer(&possible, visitor.ordinal(), owner.ordinal())))
        possible = 0;
      if (possible == 0 || !pooled_) return;
      // Another device on the visitor's GPU may have the grant already, and needs it whatever this test shows.
      undo_ = !with.heap.grants(visitor.ordinal()) && with.heap.set_peer_access(visitor.ordinal(), true);
      held_ = with.heap.grants(visitor.ordinal());
    });
    if (possible == 0 || pooled_) return;
    visitor.call([&](cuda_memory::tools& /*unused*/) {
      const cudaError_t status = cudaDeviceEnablePeerAccess(owner.ordinal(), 0);
      undo_ = visitor.health().succeeded(status);
      held_ = undo_ || status == cudaErrorPeerAccessAlreadyEnabled;
    });
  }
  peer_grant(const peer_grant&) = delete;
  peer_grant& operator=(const peer_grant&) = delete;
  ~peer_grant() {
    if (!undo_) return;
    if (pooled_) {
      owner_.call([&](cuda_memory::tools& with) { with.heap.set_peer_access(visitor_.ordinal(), false); });
    } else {
      visitor_.call([&](cuda_memory::tools& /*unused*/) { cleared(cudaDeviceDisablePeerAccess(owner_.ordinal())); });
    }
  }

  [[nodiscard]] bool held() const { return held_; }
  void keep() { undo_ = false; }

 private:
  cuda_memory& visitor_;
  cuda_memory& owner_;
  bool pooled_ = false;
  bool held_ = false;
  bool undo_ = false;
};

/// No two words are equal and none is zero, so that lost, repeated and misplaced pieces all show.
inline std::vector<std::uint64_t> link_test_pattern(std::size_t words) {
  constexpr std::uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
  std::vector<std::uint64_t> pattern(words);
  for (std::size_t i = 0; i < words; ++i) pattern[i] = (i + 1) * odd_multiplier;
  return pattern;
}

/// Copies the way a peer command does. Throws yoke::error when a call fails.
inline bool carries_data(cuda_memory& from, cuda_memory& to) {
  constexpr std::size_t fewest_words = 256;
  constexpr std::size_t most_words = std::size_t{1} << 17;
  // No copy between the two can be longer than the smaller budget.
  const std::size_t words = std::min(from.budget(), to.budget()) / sizeof(std::uint64_t);
  const std::vector<std::uint64_t> sent = link_test_pattern(std::clamp(words, fewest_words, most_words));
  const std::size_t bytes = std::span(sent).size_bytes();
  const unique_block source = borrow_block(from, bytes);
  const unique_block target = borrow_block(to, bytes);
  if (!source || !target) return false;

  std::vector<std::uint64_t> received(sent.size());
  from.call_and_wait([&](cuda_memory::tools& with) {
    with.copier.stage_upload(source.get(), std::as_bytes(std::span(sent)).data(), bytes);
  });
  to.call_and_wait([&](cuda_memory::tools& with) {
    const auto check = [&](cudaError_t status) { to.health().check(status, "testing a peer link"); };
    check(cudaMemsetAsync(target.get(), 0, bytes, with.stream.get()));
    constexpr std::size_t halo_bytes = 1004;  // Drivers treat short copies and long ones differently.
    const std::size_t half = bytes / 2;
    for (const range part : {range{0, halo_bytes}, range{halo_bytes, half}}) {
      check(cudaMemcpyAsync(target.get() + part.begin, source.get() + part.begin, part.size(), cudaMemcpyDefault,
                            with.stream.get()));
    }
    // Users' own pointers cross by this call, which some drivers treat differently again.
    check(cudaMemcpyPeerAsync(target.get() + half, to.ordinal(), source.get() + half, from.ordinal(), bytes - half,
                              with.stream.get()));
    with.copier.stage_download(std::as_writable_bytes(std::span(received)).data(), target.get(), bytes);
  });
  return received == sent;
}

/// Opens both directions before testing either, since the driver picks its route by what is open.
inline bool open_peer_link(cuda_memory& a, cuda_memory& b) {
  peer_grant a_to_b(a, b);
  if (!a_to_b.held()) return false;
  peer_grant b_to_a(b, a);
  try {
    if (!b_to_a.held() || !carries_data(a, b) || !carries_data(b, a)) return false;
  } catch (const error&) {
    return false;  // The route through the host remains. If a device is lost, its first command says so.
  }
  a_to_b.keep();
  b_to_a.keep();
  a.note_link_to(b);
  b.note_link_to(a);
  return true;
}

}  // namespace yoke::detail
