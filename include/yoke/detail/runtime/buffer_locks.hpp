#pragma once

#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/memory/shared_storage.hpp>
#include <yoke/detail/runtime/lent_extents.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <memory>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A run's hold on its buffers. It takes all or none, since one that it kept while it waited might be what another
/// run's predicate needs. It holds their aliases too, so runs take turns on one memory under any number of buffers.
class buffer_locks {
 public:
  explicit buffer_locks(std::shared_ptr<const task_graph> graph) : graph_(std::move(graph)) {
    locks_.reserve(graph_->buffers.size());
    for (const planned_buffer& each : graph_->buffers) {
      if (shared_storage::of(*each.data).user().held_above(body_owner))
        throw error("a body runs a graph that uses a buffer of a run in progress");
      if (!take(each.data)) return;
    }
    find_aliases();
    for (const alias& each : aliases_) {
      if (!take(each.other)) return;
    }
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).catch_up_with_owner();
    for (const alias& each : aliases_) {
      shared_storage::of(*each.other).catch_up_with_owner();  // Or rows that it once lost would fail every run.
      pass_on_contents(*each.other, *each.own->data);
    }
    // Last, since no destructor would follow a throw.
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).begin_run();
  }
  buffer_locks(const buffer_locks&) = delete;
  buffer_locks& operator=(const buffer_locks&) = delete;

  ~buffer_locks() {
    if (busy_) return;
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).end_run();
  }

  [[nodiscard]] const std::shared_ptr<const task_graph>& graph() const { return graph_; }

  /// The buffer that another thread has, when none were taken.
  [[nodiscard]] const std::shared_ptr<storage>& busy() const { return busy_; }

  void require_whole() const {
    for (const planned_buffer& each : graph_->buffers) shared_storage::of(*each.data).require_whole();
  }

  /// Marks the buffers as in an epoch, and first brings home what other executors hold of them. The predicate may have
  /// run one, or swapped contents, so each epoch does this.
  class epoch_scope {
   public:
    epoch_scope(const buffer_locks& buffers, const device_table& table) : epoch_scope(*buffers.graph_) {
      const auto ours = [&](const replica& at) {
        return at.device < table.devices.size() && table.devices[at.device].traits.memory == at.memory &&
               !at.memory->lost();
      };
      for (const planned_buffer& each : graph_->buffers) {
        shared_storage& buffer = shared_storage::of(*each.data);
        const auto steady = buffer.hold_still();
        adopt_lent_extent(buffer, table);
        buffer.undo_other_simulation(table.simulation);
        buffer.keep_replicas(ours);
        if (table.simulation) buffer.begin_simulated_epoch(table.simulation);
        const bool constant = !each.written && buffer.current_on_host();
        buffer.enter(constant ? shared_storage::phase::constant : shared_storage::phase::changing);
      }
    }
    epoch_scope(const epoch_scope&) = delete;
    epoch_scope& operator=(const epoch_scope&) = delete;

    ~epoch_scope() {
      for (const planned_buffer& each : graph_->buffers) {
        each.data->end_simulated_epoch();
        shared_storage::of(*each.data).enter(shared_storage::phase::between_epochs);
      }
    }

   private:
    /// Delegated to, so that the destructor runs if the other constructor throws.
    explicit epoch_scope(const task_graph& graph) : graph_(&graph) {}

    const task_graph* graph_;
  };

  /// Makes lent memory current and unpins it, since its owner may free it. Returns the first failure.
  [[nodiscard]] std::exception_ptr return_borrowed() const noexcept {
    std::exception_ptr failure;
    for (const planned_buffer& each : graph_->buffers) {
      if (!each.data->borrowed()) continue;
      const auto steady = shared_storage::of(*each.data).hold_still();
      try {
        return_to_owner(*each.data);
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
      if (!each.data->host().owner) each.data->host().pins.reset();
    }
    for (const alias& each : aliases_) {
      try {
        if (each.own->written) pass_on_contents(*each.own->data, *each.other);
      } catch (...) {
        if (!failure) failure = std::current_exception();
      }
    }
    return failure;
  }

 private:
  struct alias {
    const planned_buffer* own = nullptr;
    std::shared_ptr<storage> other;
  };

  /// Lets go of everything when another thread has it.
  bool take(const std::shared_ptr<storage>& buffer) {
    if (locks_.emplace_back(shared_storage::of(*buffer).user(), std::try_to_lock)) return true;
    busy_ = buffer;
    locks_.clear();
    aliases_.clear();
    return false;
  }

  void find_aliases() {
    std::set<const storage*> overwritten;
    for (const planned_buffer& own : graph_->buffers) {
      for (std::shared_ptr<storage>& other : shared_storage::of(*own.data).region().aliases()) {
        if (own.written) overwritten.insert(other.get());
        // A body may borrow the rows of its own views.
        if (!shared_storage::of(*other).user().held_above(body_owner)) aliases_.push_back({&own, std::move(other)});
      }
    }
    if (!overwritten.empty()) refuse_if_used(overwritten);
  }

  /// The dependencies would miss their conflicts with the buffers that are written.
  void refuse_if_used(const std::set<const storage*>& overwritten) const {
    for (const planned_task& each : graph_->tasks) {
      for (const access& through : each.job->accesses) {
        if (!overwritten.contains(through.buffer.get())) continue;
        fail_task(each.job->name, each.job->describe(through) +
                                      " shares its memory with another buffer of the graph, which is written; use one "
                                      "buffer for that memory, or borrow it once and share the handle");
      }
    }
  }

  /// Through the memory that they share. Other copies of `to` are dropped.
  static void pass_on_contents(storage& from, storage& to) {
    for (storage* each : {&from, &to}) {
      shared_storage& buffer = shared_storage::of(*each);
      const auto steady = buffer.hold_still();
      return_to_owner(buffer);
      if (each == &to) take_from_owner(buffer);
    }
  }

  std::shared_ptr<const task_graph> graph_;
  std::vector<alias> aliases_;  // Before their locks, which they must outlive.
  std::vector<std::unique_lock<reentrant_lock>> locks_;
  std::shared_ptr<storage> busy_;
};

/// Sends a buffer that is in no epoch back to the host, to free some of a memory. False when there is none.
inline bool evict_idle_buffer(const device_memory& memory) {
  std::size_t ticket = 0;
  while (const std::shared_ptr<storage> held = memory.next_resident(ticket)) {
    shared_storage& buffer = shared_storage::of(*held);
    const auto steady = buffer.hold_still();
    replica* at = buffer.in_epoch() ? nullptr : buffer.find_replica(&memory);
    if (at == nullptr || at->extents.empty()) continue;
    buffer.vacate(*at);
    return true;
  }
  return false;
}

}  // namespace yoke::detail
