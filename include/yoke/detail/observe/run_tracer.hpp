#pragma once

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/observe/trace_events.hpp>
#include <yoke/detail/observe/trace_file.hpp>
#include <yoke/detail/schedule/dispatcher.hpp>
#include <yoke/detail/util/clock.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Traces the real commands of one run context. It is called under the dispatcher's lock, so a completion only takes a
/// note, and the text is made when the epoch has ended or many notes have gathered.
class run_tracer {
 public:
  /// An executor's devices have the numbers from `first_device` on. Each of its run contexts has rows of its own.
  [[gnu::cold]] run_tracer(trace_file& file, const device_table& table, const std::vector<device_info>& listed,
                           std::size_t first_device, std::size_t context)
      : file_(&file), first_device_(first_device), context_(context), devices_(table.devices.size()) {
    notes_.reserve(most_notes);
    for (std::size_t i = 0; i < devices_.size(); ++i) {
      const device_traits& traits = table.devices[i].traits;
      devices_[i].name = std::to_string(first_device + i) + ": " + traits.name;
      devices_[i].own_clock = i < listed.size() && listed[i].kind == device_kind::cuda;
      devices_[i].lanes = std::max({usual_lanes, traits.max_lanes, traits.task_lanes});
      devices_[i].free_at.resize(devices_[i].lanes + copy_rows, unnamed);
    }
    if (context > 0) return;
    file.append([&](trace_writer& trace) {
      for (std::size_t i = 0; i < devices_.size(); ++i) trace.name_device(first_device + i, devices_[i].name);
    });
  }

  /// Times are by clock_seconds().
  [[gnu::cold]] void begin_epoch(const std::shared_ptr<const task_graph>& graph, const dispatcher& schedule,
                                 double now) {
    if (named_.owner_before(graph) || graph.owner_before(named_)) name_buffers(graph);
    epoch_ = file_->epochs_numbered++;
    began_ = now - file_->origin;
    schedule_ = &schedule;
    for (device_rows& each : devices_) each.offset = each.own_clock ? forever : -file_->origin;
  }

  [[gnu::cold]] void note(const instruction& done, const outcome& result, double now) noexcept {
    device_rows& device = devices_[done.device];
    // A command is heard of after it ends, so the soonest news bounds how far the device's clock is from the host's.
    if (device.own_clock) device.offset = std::min(device.offset, now - file_->origin - result.end);
    const bool item = done.what == action::run;
    notes_.push_back({done.what,
                      item ? std::string_view(done.job->name) : name_of(done.buffer),
                      item ? done.indices : done.rows,
                      done.bytes,
                      device.name,
                      devices_[done.source_device].name,
                      {done.device, item ? done.lane : device.lanes + copy_row(done.what)},
                      result.start,
                      result.end});
    if (notes_.size() == most_notes) write();
  }

  /// It has one pass, all of which was timed.
  [[gnu::cold]] void note(const replay_window& played, double now) noexcept {
    const std::vector<recorded_step>& steps = played.script->steps;
    for (std::size_t step = 0; step < steps.size() && !played.failure; ++step) {
      if (played.outcomes[step].end > 0) note(steps[step].what, played.outcomes[step], now);
    }
  }

  /// The epoch's last call.
  [[gnu::cold]] void write() noexcept {
    file_->append([this](trace_writer& trace) {
      if (const dispatcher* schedule = std::exchange(schedule_, nullptr)) {
        for (const split_move& move : schedule->moves()) {
          trace_retune(trace, move.reason, schedule->context().job(move.group->tasks.front()).name, {first_device_, 0},
                       began_, epoch_);
        }
      }
      for (traced_command& each : notes_) {
        place(trace, each);
        trace_command(trace, each, epoch_);
      }
    });
    notes_.clear();
  }

 private:
  static constexpr std::size_t most_notes = 4096;
  static constexpr std::size_t usual_lanes = 16;  // So that copies have the same rows as in a simulated trace.
  static constexpr std::size_t copy_rows = 4;
  static constexpr double unnamed = -1;

  struct device_rows {
    std::string name;
    bool own_clock = false;
    double offset = 0;  // From its clock to the trace's.
    std::size_t lanes = 0;
    std::vector<double> free_at;  // By row.
  };

  static std::size_t copy_row(action what) {
    switch (what) {
      case action::upload: return 0;
      case action::download: return 1;
      case action::peer: return 3;
      default: return 2;
    }
  }

  static std::string row_name(const device_rows& device, std::size_t row) {
    if (row < device.lanes) return (device.own_clock ? "stream " : "lane ") + std::to_string(row);
    if (row == device.lanes + copy_row(action::upload)) return "copies in";
    if (row == device.lanes + copy_row(action::download)) return "copies out";
    return row == device.lanes + copy_row(action::peer) ? "copies from peers" : "own memory";
  }

  /// Viewers drop events that partly overlap on a row, which an estimated offset could otherwise cause.
  [[gnu::cold]] void place(trace_writer& trace, traced_command& done) {
    device_rows& device = devices_[done.row.device];
    const std::size_t row = done.row.stream;
    done.row = {first_device_ + done.row.device, context_ * device.free_at.size() + row};
    double& free_at = device.free_at[row];
    if (free_at == unnamed) {
      trace.name_stream(done.row,
                        row_name(device, row) + (context_ > 0 ? ", context " + std::to_string(context_) : ""));
    }
    done.start = std::max({done.start + device.offset, free_at, began_});
    free_at = done.end = std::max(done.end + device.offset, done.start);
  }

  /// As in error messages: by the position among the accesses of the first task that uses them.
  [[gnu::cold]] void name_buffers(const std::shared_ptr<const task_graph>& graph) {
    named_.reset();
    buffer_names_.assign(graph->buffers.size(), {});
    positions_.clear();
    for (const planned_task& each : graph->tasks) {
      for (std::size_t i = 0; i < each.buffers.size(); ++i) {
        if (positions_.try_emplace(each.job->accesses[i].buffer.get(), each.buffers[i]).second)
          buffer_names_[each.buffers[i]] = "buffer " + std::to_string(i + 1) + " of " + each.job->name;
      }
    }
    named_ = graph;
  }

  [[nodiscard]] std::string_view name_of(const storage* buffer) const {
    if (buffer == nullptr) return "timing the link";
    if (buffer->scratch_serial != 0) return "packed rows or columns";
    const auto found = positions_.find(buffer);
    return found == positions_.end() ? "partial sums" : std::string_view(buffer_names_[found->second]);
  }

  trace_file* file_;
  std::size_t first_device_;
  std::size_t context_;
  std::vector<device_rows> devices_;
  std::weak_ptr<const task_graph> named_;
  std::unordered_map<const storage*, std::size_t>
      positions_;  // The same type as task_graph_builder's, so it is compiled once.
  std::vector<std::string> buffer_names_;
  const dispatcher* schedule_ = nullptr;  // Until its retunes have been written.
  std::size_t epoch_ = 0;
  double began_ = 0;
  std::vector<traced_command> notes_;
};

}  // namespace yoke::detail
