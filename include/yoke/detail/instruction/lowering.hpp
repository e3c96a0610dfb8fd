#pragma once

#include <yoke/detail/graph/fused_task.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/instruction/column_transfers.hpp>
#include <yoke/detail/instruction/command_pool.hpp>
#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/instruction/partial_sums.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/instruction/residency.hpp>
#include <yoke/detail/instruction/scratch_buffers.hpp>
#include <yoke/detail/instruction/sparse_transfers.hpp>
#include <yoke/detail/instruction/transfers.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Where some indices of a task are to run.
struct item_placement {
  std::size_t task = 0;
  std::size_t device = 0;
  std::size_t lane = 0;
  range indices;
  range expected;                           ///< Those that the device is likely to run next.
  const std::atomic<bool>* stop = nullptr;  ///< Null unless a stop may cut the item short.
  bool is_recorded = false;
  bool may_be_skipped = false;  ///< As a whole, on any device.
  bool loads_scalars = false;   ///< Its kernel can read them from the device's memory.
  /// Those whose named rows, or columns, are fetched together. They hold `indices`.
  range together = {};
  bool together_lasts = false;  ///< They are the device's share.
};

/// Turns the items of one graph into instructions: finds room for their rows, fetches those, and binds them.
/// It makes no choice of device or size, and knows nothing of time.
class lowering {
 public:
  struct lowered {
    reservation room = reservation::never;
    command* item = nullptr;  ///< Null unless there was room.
  };

  lowering(const task_graph& graph, command_pool& commands, transfers& copies, residency& memories)
      : graph_(&graph), commands_(&commands), copies_(&copies), memories_(&memories) {
    reset();
  }
  lowering(const lowering&) = delete;
  lowering& operator=(const lowering&) = delete;
  ~lowering() = default;

  void begin_epoch() {
    copies_->begin_epoch();
    scratch_.begin_epoch();
    memories_->begin_epoch(buffers_);
  }

  /// Drops the partial sums, which a failed epoch leaves unmerged.
  void reset() {
    scratch_.clear();
    memories_->note_fewer_buffers();
    buffers_.clear();
    for (const planned_buffer& buffer : graph_->buffers) buffers_.push_back(buffer.data.get());
    sums_.clear();
  }

  /// The graph's, the partial sums and the scratch.
  [[nodiscard]] std::span<storage* const> buffers() const { return buffers_; }

  /// A GPU's cross the host in each replayed pass, where staging would stop the submitting thread.
  void pin_partial_sums() { sums_.move_to_own_pages(); }

  /// Drops the partial sums and the scratch that have been made since buffers() had that many.
  void keep_first_buffers(std::size_t count) noexcept {
    for (; buffers_.size() > count; buffers_.pop_back()) {
      memories_->note_fewer_buffers();
      sums_.erase(buffers_.back());
      scratch_.erase(buffers_.back());
    }
  }

  /// The copies into scratch that is newer than that were only written down.
  void empty_scratch_after(std::size_t count) noexcept {
    for (const storage* each : std::span(buffers_).subspan(count)) {
      for (const auto& at : each->replicas()) {
        if (each->scratch_serial == 0 || !at->memory) continue;
        for (const auto& place : at->extents) place->valid.clear();
      }
    }
  }

  /// No other run could evict these. No command is in flight.
  void free_hidden_memory() {
    sums_.free_device_memory();
    scratch_.clear();
  }

  /// Issues the copies that an item needs, and not the item.
  reservation fetch_operands(const item_placement& item) { return fetch_operands(item, false); }

  /// Issues the item behind its copies. If it throws, the epoch must fail, so that no item of it starts.
  lowered lower(const item_placement& item) {
    if (const reservation room = fetch_operands(item); room != reservation::ready) return {room};
    command& issued = commands_->issue(launch_for(item), operands_);
    mark_results(*issued.step().job, operands_);
    for (const auto& [position, columns] : blocks_) {
      if (operands_[position].kind == use_kind::write) columns_.store(columns, *operands_[position].place);
    }
    return {reservation::ready, &issued};
  }

  /// The same for a recording, once fetch_operands() has found room. Call mark_results() when it should count.
  [[nodiscard]] recorded_step write_down(const item_placement& item) {
    fetch_operands(item, true);
    return {launch_for(item), operands_, item.task};
  }

  static void mark_results(const task& job, std::span<const operand> operands) {
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const operand& each = operands[i];
      if (each.kind == use_kind::read) continue;
      for (const range rows : unwrap(each.window, each.buffer->rows())) each.buffer->mark_written(*each.place, rows);
      if (i >= job.accesses.size()) each.buffer->mark_zero(each.window);  // A merge drains the sums.
    }
  }

  /// Carries out a merge at once, on this thread. No command is in flight. The partial sums must then be reset.
  void merge_now(const task& merge, sum_source source) {
    operands_.clear();
    for (const access& target : merge.accesses) {
      operands_.push_back({.buffer = target.buffer.get(),
                           .window = merge.window(target, {0, 1}),
                           .kind = use_kind::write,
                           .wants_contents = target.reads()});
    }
    sums_.list_sums(source, operands_);
    std::vector<binding> bindings;
    for (operand& each : operands_) {
      if (each.wants_contents) each.buffer->fetch_to_host(each.window);
      each.place = &each.buffer->host_extent();
      bindings.push_back(bind(each));
    }
    for (const operand& each : operands_) each.buffer->mark_written(*each.place, each.window);
    merge.on_host(merge, {{0, 1}, bindings});
  }

 private:
  /// If it `has_fetched` once, the halos of an interleaved task will do, whatever its other items have written since.
  reservation fetch_operands(const item_placement& item, bool has_fetched) {
    const task& job = *graph_->tasks[item.task].job;
    if (item.is_recorded && std::ranges::any_of(job.accesses, writes_columns)) return reservation::never;
    if (!item.is_recorded) scratch_.trim();
    list_operands(item);
    const reservation room = memories_->reserve(item.device, operands_, !item.is_recorded);
    may_skip_ = item.may_be_skipped || (item.stop != nullptr && (job.split || !job.members.empty()));
    for (std::size_t i = 0; i < operands_.size() && room == reservation::ready; ++i) {
      const operand& each = operands_[i];
      const bool is_leaves = job.fit_leaves != nullptr && i + 1 == operands_.size();  // Nobody sees those after a stop.
      if ((!each.wants_contents && (!may_skip_ || is_leaves)) || (has_fetched && each.shared_within != nullptr))
        continue;
      const range_set lost = fetch(item, i);
      if (lost.empty()) continue;
      if (item.is_recorded) return reservation::never;
      if (each.wants_contents) require_replaced(job, *each.buffer, lost);
      may_skip_ = false;
    }
    return room;
  }

  static bool writes_columns(const access& through) { return through.map.is_transposed() && through.writes(); }

  /// Returns the rows that are lost.
  range_set fetch(const item_placement& item, std::size_t position) {
    const task& job = *graph_->tasks[item.task].job;
    const operand& each = operands_[position];
    if (const column_transfers::block* columns = block_at(position)) return columns_.fetch(*columns, *each.place);
    index_table* const names = position < job.accesses.size() ? job.accesses[position].map.names.get() : nullptr;
    if (names == nullptr || names->is_idle || each.place->valid.covers(each.window))
      return copies_->fetch(*each.buffer, *each.place, each.window);
    const std::shared_ptr<const named_rows> named = names->set_of(job.entries(job.accesses[position], item.together));
    return sparse_.fetch({each.buffer, each.place, each.window, named.get(), names->on_cuda, item.together_lasts});
  }

  [[nodiscard]] const column_transfers::block* block_at(std::size_t position) const {
    const auto found = std::ranges::find(blocks_, position, &placed_block::position);
    return found != blocks_.end() ? &found->columns : nullptr;
  }

  /// A transposed access gets a block, unless the device has all of the buffer or fetches all its columns together.
  void choose_columns(const item_placement& item, const access& through, operand& wanted) {
    storage& buffer = *through.buffer;
    wanted.wants_contents = true;  // Other columns of its rows stay as they are.
    const range columns = through.map.shifted(through.writes() ? item.indices : item.together);
    const replica* const at = memories_->replica_of(buffer, item.device);
    const auto holds_all = [&](const auto& place) { return place->valid.covers(buffer.all()); };
    if (wanted.window.empty() || item.together.size() == buffer.columns() ||
        (at != nullptr && std::ranges::any_of(at->extents, holds_all)))
      return;
    blocks_.push_back({operands_.size() - 1,
                       columns_.block_for(buffer, columns, item.device, item.together_lasts && !through.writes())});
    wanted.buffer = blocks_.back().columns.packed;
  }

  void bind_columns(const item_placement& item, const access& through, std::size_t position) {
    binding& bound = launch_.bindings[position];
    const column_transfers::block* const block = block_at(position);
    bound.pitch = std::exchange(bound.columns, through.buffer->columns());
    bound.depth = through.buffer->depth;
    bound.first_column = through.map.shifted(item.indices).begin;
    if (bound.data != nullptr) {
      bound.data +=
          (bound.first_column - (block != nullptr ? block->columns.begin : 0)) * through.buffer->element_bytes();
    }
  }

  /// A fused task asks for the rows that its members overwrite too, but can do without them.
  static void require_replaced(const task& job, const storage& buffer, const range_set& lost) {
    const fused_body* const fused = fused_body::of(job);
    if (fused == nullptr || !fused->overwrites_unread(buffer, lost)) throw error(storage::loss_message(*lost.begin()));
    fused->finish_regardless();
  }

  const instruction& launch_for(const item_placement& item) {
    const task& job = *graph_->tasks[item.task].job;
    launch_.device = item.device;
    launch_.job = &job;
    launch_.indices = item.indices;
    launch_.lane = item.lane;
    launch_.stop = may_skip_ && (job.split || !job.members.empty()) ? item.stop : nullptr;
    launch_.bindings.clear();
    for (const operand& each : operands_) launch_.bindings.push_back(bind(each));
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      launch_.bindings[i].is_device_value = job.accesses[i].mode == access_mode::value && !operands_[i].on_host;
      if (job.accesses[i].map.is_transposed()) bind_columns(item, job.accesses[i], i);
    }
    return launch_;
  }

  /// A value goes with the launch if only the host has it.
  [[nodiscard]] static bool loads(const item_placement& item, const storage& scalar) {
    const auto has_it = [&](const auto& at) {
      return at->memory && at->device == item.device &&
             std::ranges::any_of(at->extents, [](const auto& place) { return !place->valid.empty(); });
    };
    return item.loads_scalars && (!scalar.current_on_host() || std::ranges::any_of(scalar.replicas(), has_it));
  }

  static bool is_interleaved(const task& job, const access& through) {
    return std::ranges::any_of(
        job.accesses, [&](const access& other) { return other.map.is_interleaved && other.buffer == through.buffer; });
  }

  void list_operands(const item_placement& item) {
    const planned_task& planned = graph_->tasks[item.task];
    const task& job = *planned.job;
    operands_.clear();
    blocks_.clear();
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      operand& next = operands_.emplace_back();
      next.buffer = through.buffer.get();
      next.window = job.window(through, item.indices);
      if (memories_->has_memory(item.device) && !wraps(next.window, next.buffer->rows()))
        next.hint = unwrap(job.window(through, item.expected), next.buffer->rows())[0];
      next.kind = through.writes() ? use_kind::write : use_kind::read;
      next.wants_contents = through.mode != access_mode::overwrite;
      next.on_host = through.mode == access_mode::value && !loads(item, *next.buffer);
      if (through.map.is_transposed()) choose_columns(item, through, next);
      if (job.is_interleaved && is_interleaved(job, through)) next.shared_within = &job;
      if (through.mode == access_mode::accumulate) {
        // Neither a chunk nor a CPU thread need add atomically, so they share their sums with no other lane.
        const bool is_apart = job.chunked || !memories_->has_memory(item.device);
        next.buffer = &sums_.at({planned.origin, i}, through, item.device, is_apart ? item.lane : 0, buffers_);
        next.kind = use_kind::add;
      }
    }
    if (job.merges) sums_.list_sums(*job.merges, operands_);
  }

  static binding bind(const operand& reserved) {
    const storage& buffer = *reserved.buffer;
    const extent& place = *reserved.place;
    // The host holds a wrapped window in two pieces, and so binds everything.
    const range window = !place.at->memory && wraps(reserved.window, buffer.rows()) ? buffer.all() : reserved.window;
    return {window.empty() ? nullptr : buffer.address(place, window.begin),
            window,
            buffer.rows(),
            buffer.columns(),
            false,
            buffer.depth};
  }

  struct placed_block {
    std::size_t position;  // Among the operands.
    column_transfers::block columns;
  };

  const task_graph* graph_;
  command_pool* commands_;
  transfers* copies_;
  residency* memories_;
  std::vector<storage*> buffers_;
  partial_sums sums_{graph_->tasks_in_flight};
  scratch_buffers scratch_{*memories_, buffers_};
  sparse_transfers sparse_{*copies_, scratch_};
  column_transfers columns_{*copies_, scratch_};
  std::vector<operand> operands_;  // This and the rest are of the item being lowered, and kept for their capacity.
  std::vector<placed_block> blocks_;
  instruction launch_;
  bool may_skip_ = false;
};

}  // namespace yoke::detail
