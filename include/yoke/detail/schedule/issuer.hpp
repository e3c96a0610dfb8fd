#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/instruction/partial_sums.hpp>
#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/instruction/transfers.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// Turns an item into commands: finds room for its rows, fetches them, and orders it after what it conflicts with.
class issuer {
 public:
  explicit issuer(const schedule_context& work) : work_(&work) { reset(); }

  /// The graph's buffers and the partial sums.
  [[nodiscard]] std::vector<storage*>& buffers() { return buffers_; }

  /// Drops the partial sums, which a failed epoch leaves unmerged.
  void reset() {
    buffers_.clear();
    for (const planned_buffer& buffer : work_->graph.buffers) buffers_.push_back(buffer.data.get());
    sums_.clear();
  }

  void free_partial_sums() { sums_.free_device_memory(); }

  /// The bytes that an item needs outside the device's homes.
  [[nodiscard]] std::size_t guest_bytes(std::size_t id, std::size_t device, range indices) const {
    const task& job = work_->job(id);
    const device_memory* memory = work_->host.devices[device].traits.memory.get();
    std::size_t bytes = 0;
    for (const access& through : job.accesses) {
      if (through.map.same_for_all()) continue;  // No smaller item would need less.
      const replica* at = through.mode == access_mode::accumulate ? nullptr : through.buffer->find_replica(memory);
      const range window = job.window(through, indices);
      if (at == nullptr || !contains(at->home, window)) bytes += through.buffer->bytes_of(window);
    }
    return bytes;
  }

  /// Brings the device what some indices need. `expected` holds those that it is likely to run next.
  room prepare(std::size_t id, std::size_t device, std::size_t lane, range indices, range expected) {
    list_needs(id, device, lane, indices, expected);
    const room result = work_->host.rooms.reserve(device, needs_);
    const task& job = work_->job(id);
    may_skip_ = work_->may_cut_short(device) && (job.split || !job.members.empty());
    for (std::size_t i = 0; i < needs_.size() && result == room::ready; ++i) {
      const need& each = needs_[i];
      const bool is_leaves = job.fit_leaves != nullptr && i + 1 == needs_.size();  // Nobody sees those after a stop.
      if (!each.wants_contents && (!may_skip_ || is_leaves)) continue;
      const range_set lost = work_->host.copies.fetch(*each.buffer, *each.place, each.window);
      if (lost.empty()) continue;
      if (each.wants_contents) require_replaced(job, *each.buffer, lost);
      may_skip_ = false;
    }
    return result;
  }

  /// When there is room, the item joins `into`, on its next lane.
  room issue(std::size_t device, range indices, range expected, batch& into) {
    const task& job = work_->job(into.task);
    const std::size_t lane = into.first_lane + into.items.size();
    if (const room result = prepare(into.task, device, lane, indices, expected); result != room::ready) return result;

    command& item = work_->host.commands.issue(action::run, device);
    item.job = &job;
    item.indices = indices;
    item.lane = lane;
    item.stop = may_skip_ ? &work_->stopped : nullptr;
    item.part_of = &into;
    into.items.push_back(&item);
    for (const need& each : needs_) {
      item.bindings.push_back(bind(each));
      touch(item, *each.buffer, *each.place, each.window, each.kind, each.on_host);
    }
    for (std::size_t i = 0; i < needs_.size(); ++i) {
      const need& each = needs_[i];
      if (each.kind == use_kind::read) continue;
      for (const range rows : unwrap(each.window, each.buffer->rows())) each.buffer->mark_written(*each.place, rows);
      if (i >= job.accesses.size()) each.buffer->mark_zero(each.window);  // A merge drains the sums.
    }
    return room::ready;
  }

  /// Carries out a merge at once, on this thread. No command is in flight. The partial sums must then be reset.
  void merge_now(const task& merge, sum_source source) {
    needs_.clear();
    for (const access& target : merge.accesses)
      needs_.push_back({target.buffer.get(), merge.window(target, {0, 1}), {}, use_kind::write, target.reads()});
    sums_.list_sums(source, needs_);
    std::vector<binding> bindings;
    for (need& each : needs_) {
      if (each.wants_contents) each.buffer->fetch_to_host(each.window);
      each.place = &each.buffer->host_extent();
      bindings.push_back(bind(each));
    }
    for (const need& each : needs_) each.buffer->mark_written(*each.place, each.window);
    merge.on_host(merge, {{0, 1}, bindings});
  }

 private:
  /// A fused task asks for the rows that its members overwrite too, but can do without them.
  static void require_replaced(const task& job, const storage& buffer, const range_set& lost) {
    const fused_body* const fused = fused_body::of(job);
    if (fused == nullptr || !fused->overwrites_unread(buffer, lost)) throw error(storage::loss_message(*lost.begin()));
    fused->finish_regardless();
  }

  void list_needs(std::size_t id, std::size_t device, std::size_t lane, range indices, range expected) {
    const task& job = work_->job(id);
    const bool has_memory = work_->host.devices[device].has_memory();
    needs_.clear();
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      need& next = needs_.emplace_back();
      next.buffer = through.buffer.get();
      next.window = job.window(through, indices);
      if (has_memory && !wraps(next.window, next.buffer->rows()))
        next.hint = unwrap(job.window(through, expected), next.buffer->rows())[0];
      next.kind = through.writes() ? use_kind::write : use_kind::read;
      next.wants_contents = through.mode != access_mode::overwrite;
      next.on_host = through.mode == access_mode::value;
      if (through.mode == access_mode::accumulate) {
        // A chunk may add without atomics, so it shares its sums with no other stream.
        next.buffer = &sums_.at({work_->graph.tasks[id].origin, i}, through, device, job.chunked ? lane : 0, buffers_);
        next.kind = use_kind::add;
      }
    }
    if (job.merges) sums_.list_sums(*job.merges, needs_);
  }

  static binding bind(const need& reserved) {
    const storage& buffer = *reserved.buffer;
    const extent& place = *reserved.place;
    // The host holds a wrapped window in two pieces, and so binds everything.
    const range window = !place.at->memory && wraps(reserved.window, buffer.rows()) ? buffer.all() : reserved.window;
    return {window.empty() ? nullptr : buffer.address(place, window.begin), window, buffer.rows(), buffer.columns()};
  }

  const schedule_context* work_;
  std::vector<storage*> buffers_;
  partial_sums sums_;
  std::vector<need> needs_;
  bool may_skip_ = false;  // Of the item that has those needs.
};

}  // namespace yoke::detail
