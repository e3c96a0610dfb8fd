#pragma once

#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/instruction/operand.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/memory/instruction.hpp>
#include <yoke/detail/memory/memory_snapshot.hpp>
#include <yoke/detail/tuning/replay.hpp>
#include <yoke/range.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

// A pass, which is an epoch or one turn of a loop, as a value that threads can replay without the dispatcher.

/// An instruction, and its place in a pass.
struct recorded_step {
  instruction what;
  std::vector<operand> operands;
  std::size_t task = no_task;             ///< Of an item.
  std::vector<std::size_t> merged_items;  ///< Of a merge: the steps that add the sums.
  std::vector<fused_merge> fused_merges;  ///< That its kernel carries out.
  bool is_fused = false;                  ///< It is one of those, and so puts nothing on its stream.
  std::size_t thread = 0;
  std::size_t stream = 0;
  bool on_gpu = false;
  bool reads_download = false;       ///< It reads host memory that a GPU writes, so the CPU must not read it early.
  bool is_result = false;            ///< A small download that nobody reads until the pass has ended.
  std::vector<std::size_t> sources;  ///< All that it conflicts with, in this pass or the one before.
  std::vector<std::size_t> after;    ///< Those of this pass that no other order covers.
  std::vector<std::size_t> after_previous;  ///< The same of the pass before.
};

/// Some indices of a task on one device, as an item on each of some lanes.
struct recorded_batch {
  std::size_t task = 0;
  std::size_t device = 0;
  range indices;
  range steps;
  bool begins_task = false;  ///< Any further batches of an unsplit task are its replicas.
};

struct replay_op {
  enum class kind : std::uint8_t {
    work,          ///< Runs a step, or puts it on its stream.
    await_thread,  ///< Until another thread has made the op at `position`.
    record,        ///< An event for streams. Odd and even passes have one each.
    await_event,   ///< Has a stream wait for such an event of some thread.
    mark,          ///< Records an event for the host.
    await_mark,    ///< Sleeps until that has passed.
  };

  kind what = kind::work;
  std::size_t step = 0;    ///< That it carries out, or is about.
  std::size_t thread = 0;  ///< That step's.
  std::size_t stream = 0;
  std::size_t position = 0;  ///< Of an op, or of an event or mark among its thread's.
  std::size_t chain = 0;     ///< How many ops from this one on could be one CUDA graph, if it is the first of those.
  bool of_previous_pass = false;
  bool is_awaited = false;  ///< By another thread.
};

/// What one thread does in a pass. A GPU has one thread, and any other device one for each lane.
struct thread_program {
  std::size_t device = 0;
  std::size_t lane = 0;
  bool on_gpu = false;
  std::vector<replay_op> ops;
  std::vector<std::size_t> streams;
  std::vector<std::size_t> unawaited_streams;  ///< Those whose last step has no mark.
  std::size_t events = 0;
  std::size_t marks = 0;
};

struct recording {
  std::uint64_t serial = 0;          ///< No two of a process have the same.
  std::vector<recorded_step> steps;  ///< Each comes after those that it waits for.
  std::vector<recorded_batch> batches;
  std::vector<thread_program> threads;
  memory_snapshot before;
  memory_snapshot after;
  bool keeps_state = false;  ///< The two are equal.
  bool chains = false;       ///< A pass can be queued behind the last, since it keeps the state and GPUs do all of it.
  bool may_be_cut = false;   ///< By a stop, in the middle of a pass. Any of its items may then be skipped.

  /// Of ops that are all items.
  [[nodiscard]] std::size_t kernels_in(std::span<const replay_op> ops) const {
    return static_cast<std::size_t>(
        std::ranges::count_if(ops, [&](const replay_op& op) { return !steps[op.step].is_fused; }));
  }
};

/// Threads write these side by side.
struct alignas(64) step_outcome : outcome {};

/// Some passes of a recording, which are queued at once and waited for once.
struct replay_window {
  const recording* script = nullptr;
  std::size_t passes = 1;
  /// The steps that GPUs make in its last pass are timed. Others always are.
  bool is_timed = false;
  bool may_use_graphs = false;  ///< The recording has lasted long enough to repay building them.
  bool is_brief = false;        ///< Too short to sleep through, and there are cores to spin on.
  const std::atomic<bool>* stop = nullptr;
  std::size_t* epoch_count = nullptr;  ///< Null unless tasks read it. It goes up between passes, and is put back.
  std::span<step_outcome> outcomes;    ///< By step. One that is not timed keeps its earlier times.

  // Set by whoever plays it.
  std::size_t whole_passes = 0;
  std::exception_ptr failure;

  [[nodiscard]] bool times(std::size_t pass) const { return is_timed && pass + 1 == passes; }

  /// The ops from `position` on that go as one CUDA graph, since launching them would take about as long as they run.
  [[nodiscard]] std::span<const replay_op> graph_at(const thread_program& program, std::size_t position,
                                                    std::size_t pass) const {
    const std::size_t count = program.ops[position].chain;
    if (count == 0 || !may_use_graphs || times(pass)) return {};
    const std::span<const replay_op> chain = std::span(program.ops).subspan(position, count);
    double seconds = 0;
    for (const replay_op& each : chain) seconds += outcomes[each.step].end - outcomes[each.step].start;
    const auto kernels = static_cast<double>(script->kernels_in(chain));
    return seconds < kernels * tuning::replay::longest_graph_kernel ? chain : chain.first(0);
  }

  /// The indices that ran before a stop have had their other effects, so their sums are merged too.
  [[nodiscard]] bool is_stopped_before(const recorded_step& item) const {
    if (!script->may_be_cut || !stop->load(std::memory_order_relaxed)) return false;
    const auto has_run = [&](std::size_t step) {
      return outcomes[step].skipped < script->steps[step].what.indices.size();
    };
    return std::ranges::none_of(item.merged_items, has_run);
  }
};

}  // namespace yoke::detail
