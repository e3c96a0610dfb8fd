#pragma once

#include <yoke/dispatch/machine.hpp>
#include <yoke/dispatch/plan.hpp>
#include <yoke/runtime/shared_storage.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A run's hold on its buffers. It takes all or none, since one that it kept while it waited might be what another
/// run's predicate needs.
class tenancy {
 public:
  explicit tenancy(std::shared_ptr<const plan> graph) : graph_(std::move(graph)) {
    turns_.reserve(graph_->buffers.size());
    for (const planned_buffer& each : graph_->buffers) {
      turn& user = shared_storage::of(*each.data).user();
      if (user.held_above(body_owner)) throw error("a body runs a graph that uses a buffer of a run in progress");
      if (turns_.emplace_back(user, std::try_to_lock)) continue;
      turns_.clear();
      busy_ = each.data;
      return;
    }
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).begin_run();
  }
  tenancy(const tenancy&) = delete;
  tenancy& operator=(const tenancy&) = delete;

  ~tenancy() {
    if (busy_) return;
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).end_run();
  }

  [[nodiscard]] const std::shared_ptr<const plan>& graph() const { return graph_; }

  /// The buffer that another thread has, when none were taken.
  [[nodiscard]] const std::shared_ptr<storage>& busy() const { return busy_; }

  void require_whole() const {
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).require_whole();
  }

  /// Brings home what other executors hold. The predicate may have run one, or swapped contents, so each epoch does
  /// this.
  void begin_epoch(const machine& host) const {
    const auto ours = [&](const site& at) {
      return at.device < host.devices.size() && host.devices[at.device].traits.memory == at.memory &&
             !at.memory->lost();
    };
    for (const planned_buffer& each : graph_->buffers) {
      shared_storage& buffer = shared_storage::of(*each.data);
      const auto steady = buffer.hold_still();
      buffer.keep_sites(ours);
      const bool constant = !each.written && buffer.current_on_host();
      buffer.enter(constant ? shared_storage::phase::constant : shared_storage::phase::changing);
    }
  }

  void end_epoch() const {
    for (const planned_buffer& each : graph_->buffers)
      shared_storage::of(*each.data).enter(shared_storage::phase::between_epochs);
  }

  /// Makes lent memory current and unpins it, since its owner may free it. Returns the first failure.
  [[nodiscard]] std::exception_ptr return_borrowed() const noexcept {
    std::exception_ptr failure;
    for (const planned_buffer& each : graph_->buffers) {
      if (!each.data->borrowed()) continue;
      const auto steady = shared_storage::of(*each.data).hold_still();
      try {
        each.data->fetch_to_host();
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
      each.data->host().pins.reset();
    }
    return failure;
  }

 private:
  std::shared_ptr<const plan> graph_;
  std::vector<std::unique_lock<turn>> turns_;
  std::shared_ptr<storage> busy_;
};

/// Sends a buffer that is in no epoch back to the host, to free some of a memory. False when there is none.
inline bool evict_lodger(const device_memory& memory) {
  return std::ranges::any_of(memory.lodgers(), [&](const std::shared_ptr<storage>& held) {
    shared_storage& buffer = shared_storage::of(*held);
    const auto steady = buffer.hold_still();
    site* at = buffer.in_epoch() ? nullptr : buffer.find_site(&memory);
    if (at == nullptr || at->extents.empty()) return false;
    buffer.vacate(*at);
    return true;
  });
}

}  // namespace yoke::detail
