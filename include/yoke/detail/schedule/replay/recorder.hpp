#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>
#include <yoke/detail/instruction/lowering.hpp>
#include <yoke/detail/instruction/program_writer.hpp>
#include <yoke/detail/instruction/recording.hpp>
#include <yoke/detail/instruction/step_order.hpp>
#include <yoke/detail/schedule/replay/pass_order.hpp>
#include <yoke/detail/schedule/replay/replica_sites.hpp>
#include <yoke/detail/schedule/replay/steady_batches.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/replay.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

YOKE_DETAIL_SHARED inline std::atomic<std::uint64_t> recordings_made = 0;

/// Lowers a whole pass with the present shares, and issues nothing. It may allocate extents, but leaves what is current
/// where as it was.
class recorder {
 public:
  /// `results` are to be on the host at the end. Nothing when the pass would have to evict, or is too large.
  static std::optional<recording> record(schedule_context& context, lowering& lowerer, std::span<const pass_entry> pass,
                                         const replica_sites& sites, std::span<storage* const> results) {
    recording script{.serial = ++recordings_made};
    {
      recorder writer(context, lowerer, sites, script);
      if (!writer.add_pass(pass, results)) return std::nullopt;
      script.after = memory_snapshot(lowerer.buffers());
      writer.buffers_to_keep_ = lowerer.buffers().size();  // A whole pass leaves its new partial sums zero.
    }
    script.before = memory_snapshot(lowerer.buffers());
    leave_out_unused_copies(context, script);
    script.keeps_state = script.before == script.after;
    script.chains =
        script.keeps_state && results.empty() && std::ranges::all_of(script.threads, &thread_program::on_gpu);
    step_order::complete(script);
    program_writer::complete(script);
    return script;
  }

  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;

 private:
  recorder(schedule_context& context, lowering& lowerer, const replica_sites& sites, recording& script)
      : context_(&context), lowering_(&lowerer), sites_(&sites), script_(&script), at_start_(lowerer.buffers()) {
    context.table().copies.record_into(&script.steps);
  }

  ~recorder() {
    context_->table().copies.record_into(nullptr);
    at_start_.move_into_place();
    lowering_->keep_first_buffers(buffers_to_keep_);
    lowering_->empty_scratch_after(buffers_at_start_);
  }

  /// A device that a pass does not use may prefetch constant rows without outdating the recording.
  static void leave_out_unused_copies(const schedule_context& context, recording& script) {
    for (std::size_t device = 0; device < context.devices(); ++device) {
      const auto uses = [device](const recorded_step& step) {
        return step.what.device == device || (step.what.what == action::peer && step.what.source_device == device);
      };
      if (!context.may_prefetch[device] || std::ranges::any_of(script.steps, uses)) continue;
      for (std::size_t i = 0; i < context.constant.size(); ++i) {
        if (!context.constant[i]) continue;
        for (memory_snapshot* each : {&script.before, &script.after})
          each->leave_out(*context.graph.buffers[i].data, *context.device(device).traits.memory);
      }
    }
  }

  [[nodiscard]] const device_traits& traits(std::size_t device) const { return context_->device(device).traits; }

  bool add_pass(std::span<const pass_entry> pass, std::span<storage* const> results) {
    std::map<std::size_t, std::vector<steady_batch>> placed;
    for (const pass_entry& each : pass) {
      if (placed.contains(each.task)) continue;
      const auto& batches = placed[each.task] = each.runs ? place(each.task) : std::vector<steady_batch>();
      const auto on_a_cpu = [&](const steady_batch& one) { return !traits(one.device).has_streams(); };
      script_->may_be_cut = script_->may_be_cut || (context_->stoppable && std::ranges::any_of(batches, on_a_cpu));
    }
    const auto add = [&](const pass_entry& each) { return add_task(each.task, placed[each.task]); };
    return std::ranges::all_of(pass, add) &&
           std::ranges::all_of(results, [&](storage* each) { return add_result(*each); }) && !script_->steps.empty();
  }

  std::vector<steady_batch> place(std::size_t id) {
    const task& job = context_->job(id);
    if (job.size == 0) return {};
    if (job.split) return steady_batches::of(*context_, id);
    std::vector<steady_batch> batches;
    for (const std::size_t gpu : sites_->of(id)) {
      batches.push_back({gpu, {0, 1}});
      storage* const joined = job.internal ? job.accesses.front().buffer.get() : nullptr;
      if (joined != nullptr && job.window(job.accesses.front(), {0, 1}) == joined->all()) keep_whole(*joined, gpu);
    }
    if (batches.empty()) batches.push_back({context_->starts[id].device, {0, 1}, 1, context_->starts[id].lane});
    return batches;
  }

  /// A GPU that joins the leaves writes its own among the others, and one that merges sums reads its share in place.
  void keep_whole(storage& joined, std::size_t gpu) const {
    replica& at = joined.replica_on(traits(gpu).memory, gpu);
    at.home = joined.all();
    for (const auto& place : at.extents) place->home = place->window == at.home;
  }

  /// All the copies come first, so that no device's halo waits behind its neighbour's item.
  bool add_task(std::size_t id, const std::vector<steady_batch>& batches) {
    std::vector<recorded_step>& steps = script_->steps;
    const bool is_replicated = !sites_->of(id).empty();
    const std::vector<item_placement> items = list_items(id, batches);
    const std::size_t first_copy = steps.size();
    if (first_copy + items.size() > tuning::replay::most_steps) return false;
    for (const item_placement& item : items) {
      if (lowering_->fetch_operands(item) != reservation::ready) return false;
    }
    send_first(std::span(steps).subspan(first_copy));
    for (std::size_t copy = first_copy; copy < steps.size(); ++copy)
      assign(steps[copy], is_replicated ? SIZE_MAX : inline_bytes(id, steps[copy]));

    const std::size_t first_item = steps.size();
    for (const item_placement& item : items) {
      recorded_step step = lowering_->write_down(item);
      if (!is_replicated) lowering::mark_results(*step.what.job, step.operands);
      if (!is_replicated || context_->graph.tasks[id].is_preceded) step.after = steps_before(id, item.device);
      if (step.what.job->merges) step.merged_items = items_with_sums(id);
      assign(steps.emplace_back(std::move(step)));
    }
    if (steps.size() != first_item + items.size()) return false;  // An item has taken rows that another had fetched.
    if (is_replicated) mark_replicas(std::span(steps).subspan(first_item));
    note_batches(id, batches, first_item);
    return true;
  }

  [[nodiscard]] std::vector<item_placement> list_items(std::size_t id, const std::vector<steady_batch>& batches) const {
    std::vector<item_placement> items;
    for (const steady_batch& each : batches) {
      range left = each.indices;
      for (std::size_t lane = 0; lane < each.width; ++lane) {
        const range indices = context_->lane_part(id, left, each.width - lane);
        left.begin = indices.end;
        items.push_back({.task = id,
                         .device = each.device,
                         .lane = each.first_lane + lane,
                         .indices = indices,
                         .expected = each.indices,
                         .stop = context_->may_cut_short(each.device) ? &context_->stopped : nullptr,
                         .is_recorded = true,
                         .may_be_skipped = script_->may_be_cut,
                         .loads_scalars = traits(each.device).has_streams() && !context_->job(id).chunked,
                         .together = context_->job(id).split ? context_->group(id).shares[each.device] : indices,
                         .together_lasts = true});
      }
    }
    return items;
  }

  /// Or a GPU would send its rows only once it had received its neighbour's.
  static void send_first(std::span<recorded_step> copies) {
    // Not std::stable_partition, which clang warns of in libstdc++ 12.
    for (auto sent = copies.begin(), each = sent; each != copies.end(); ++each) {
      const auto conflicts = [&](const recorded_step& earlier) {
        const operand& filled = earlier.operands.back();
        return std::ranges::any_of(each->operands, [&](const operand& own) {
          return own.place == filled.place && overlap(own.window, filled.window);
        });
      };
      const bool sends = each->what.what == action::download || each->what.what == action::pack;
      if (sends && std::none_of(sent, each, conflicts)) std::rotate(sent++, each, each + 1);
    }
  }

  /// The largest copy for a task that stays on the stream of the kernels.
  [[nodiscard]] std::size_t inline_bytes(std::size_t id, const recorded_step& copy) const {
    const task& job = context_->job(id);
    const auto is_halo = [&](const access& through) {
      return through.buffer.get() == copy.what.buffer && through.map.reach > 0;
    };
    // An unsplit task's input would queue behind its sender's next task.
    const bool is_hidden = job.split ? std::ranges::any_of(job.accesses, is_halo) &&
                                           steady_batches::hides_halos(*context_, id, copy.what.device)
                                     : !job.host_only && context_->records[id].thread_seconds >=
                                                             context_->shortest_hiding_kernel(copy.what.device);
    return is_hidden ? 0 : tuning::replay::inline_copy_bytes;
  }

  /// By default nothing could run beside a copy.
  void assign(recorded_step& step, std::size_t inline_bytes = SIZE_MAX) {
    const instruction& what = step.what;
    std::size_t lane = what.lane;
    step.on_gpu = traits(what.device).has_streams();
    if (step.on_gpu) {
      if (what.host != nullptr) what.host->is_copied_often = true;
      const bool is_apart = what.crosses_link() && what.bytes > inline_bytes;
      step.stream = is_apart ? gpu_streams::of(what) : what.lane;
      lane = 0;
    } else if (what.crosses_link() && traits(what.device).copies_overlap) {
      lane = what.what == action::upload ? 1 : 2;
    }
    const auto [known, is_new] = threads_.try_emplace({what.device, lane}, threads_.size());
    if (is_new) script_->threads.push_back({what.device, lane, step.on_gpu});
    step.thread = known->second;
  }

  static void mark_replicas(std::span<const recorded_step> replicas) {
    lowering::mark_results(*replicas.front().what.job, replicas.front().operands);
    for (const recorded_step& step : replicas) {
      for (const operand& each : step.operands) {
        if (each.kind == use_kind::write) each.place->valid.insert(each.window);
      }
    }
  }

  [[nodiscard]] std::vector<std::size_t> items_with_sums(std::size_t merge) const {
    const auto is_source = [&](const auto& entry) {
      return context_->graph.tasks[entry.first].origin == context_->job(merge).merges.value_or(sum_source{}).task;
    };
    const auto& earlier = waits_.at(merge);
    const auto found = std::ranges::find_if(earlier, is_source);
    return found != earlier.end() ? found->second : std::vector<std::size_t>();
  }

  /// The items of the tasks that must have ended first. Of a replicated task, the device's own will do.
  std::vector<std::size_t> steps_before(std::size_t id, std::optional<std::size_t> device) {
    std::vector<std::size_t> found;
    for (const auto& [earlier, ends] : waits_[id]) {
      const auto own =
          std::ranges::find(ends, device, [&](std::size_t step) { return script_->steps[step].what.device; });
      if (own != ends.end() && !sites_->of(earlier).empty()) {
        found.push_back(*own);
      } else {
        found.insert(found.end(), ends.begin(), ends.end());
      }
    }
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
  }

  void note_batches(std::size_t id, const std::vector<steady_batch>& batches, std::size_t step) {
    std::vector<std::size_t> ends = batches.empty() ? steps_before(id, std::nullopt) : std::vector<std::size_t>();
    for (const steady_batch& each : batches) {
      script_->batches.push_back({id, each.device, each.indices, {step, step + each.width}, ends.empty()});
      for (std::size_t lane = 0; lane < each.width; ++lane) ends.push_back(step++);
    }
    const planned_task& planned = context_->graph.tasks[id];
    for (const std::size_t later : planned.opened_by_end) waits_[later][id] = ends;
    if (planned.other_end < id) waits_[planned.other_end][id] = ends;  // For the loop's next pass.
  }

  bool add_result(storage& buffer) {
    const std::size_t first = script_->steps.size();
    const bool is_whole = context_->table().copies.fetch(buffer, buffer.host_extent(), buffer.all()).empty();
    for (recorded_step& step : std::span(script_->steps).subspan(first)) {
      assign(step);
      step.is_result = true;
    }
    return is_whole;
  }

  schedule_context* context_;
  lowering* lowering_;
  const replica_sites* sites_;
  recording* script_;
  memory_snapshot at_start_;
  std::size_t buffers_at_start_ = lowering_->buffers().size();
  std::size_t buffers_to_keep_ = buffers_at_start_;
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> threads_;            // By device and lane.
  std::map<std::size_t, std::map<std::size_t, std::vector<std::size_t>>> waits_;  // By task: earlier ones' items.
};

}  // namespace yoke::detail
