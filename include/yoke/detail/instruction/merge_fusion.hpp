#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/instruction/recording.hpp>

#include <cstddef>
#include <optional>

namespace yoke::detail {

/// The access of `source` whose partial sums are all that `merge` has to add, row for row.
inline std::optional<std::size_t> sole_sums(const instruction& source, const instruction& merge) {
  if (!merge.job->is_fusible || merge.bindings.size() != merge.job->accesses.size() + 1) return std::nullopt;
  const binding& totals = merge.bindings.front();
  const binding& sums = merge.bindings.back();
  const std::size_t access = merge.job->merges.value_or(sum_source{}).access;
  const bool is_source = access < source.job->accesses.size() && source.bindings[access].data == sums.data &&
                         source.job->accesses[access].mode == access_mode::accumulate &&
                         source.bindings[access].window == sums.window;
  return is_source && totals.window == sums.window ? std::optional(access) : std::nullopt;
}

/// Once the threads have their ops. Gives a GPU's kernel the merges that follow it on its stream with no wait or event
/// between. Their steps stay, so that all else may take them to have run by themselves.
inline void fuse_merges(recording& script) {
  if (script.may_be_cut) return;  // A stop could skip the kernel, and with it the merge of its earlier batches.
  for (const thread_program& program : script.threads) {
    recorded_step* source = nullptr;
    for (const replay_op& op : program.ops) {
      recorded_step& step = script.steps[op.step];
      const bool is_kernel = op.what == replay_op::kind::work && step.on_gpu && step.what.what == action::run;
      const bool finishes_source = is_kernel && step.what.job->internal && step.what.job->is_replicable &&
                                   source != nullptr && source->stream == step.stream;
      if (finishes_source && !step.what.job->merges) continue;  // A reduction's join touches no sums.
      const std::optional<std::size_t> access = finishes_source ? sole_sums(source->what, step.what) : std::nullopt;
      if (!access) {
        source = is_kernel ? &step : nullptr;
        continue;
      }
      source->fused_merges.push_back(
          {*access, step.what.bindings.front().data, step.what.job->accesses.front().keeps_old_sums});
      step.is_fused = true;
    }
  }
}

}  // namespace yoke::detail
