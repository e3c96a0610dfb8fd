#pragma once

#include <yoke/detail/graph/host_call.hpp>
#include <yoke/detail/graph/stop_poll.hpp>
#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/graph/task_graph.hpp>
#include <yoke/detail/memory/binding.hpp>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// The body of a task that runs several others in turn. Its own accesses are the unions of theirs.
class fused_body {
 public:
  /// Fills in `job` and `planned`, for the tasks of `whole` at `ids`.
  static void make(const task_graph& whole, std::span<const std::size_t> ids, task& job, planned_task& planned) {
    const auto body = std::make_shared<fused_body>();
    job.name =
        whole.tasks[ids.front()].job->name + (ids.size() > 1 ? " and " + std::to_string(ids.size() - 1) + " more" : "");
    job.chunked = job.internal = true;
    job.on_host = run<false>;
    job.on_cuda = run<true>;
    std::vector<wanted> accesses;
    for (const std::size_t id : ids) {
      const planned_task& source = whole.tasks[id];
      const task& member = *source.job;
      body->members_.push_back({&member, member.on_host, member.size, member.accesses.size()});
      job.fused_indices += member.split ? member.size : 0;
      job.internal = job.internal && member.internal;
      for (std::size_t i = 0; i < member.accesses.size(); ++i) {
        const access& through = member.accesses[i];
        const range window = member.window(through, member.indices());
        accesses.push_back(
            {source.buffers[i], &through, window, body->bindings_.size(), std::ranges::count(source.live_in, i) > 0});
        body->bindings_.push_back({nullptr, window, through.buffer->rows(), through.buffer->columns()});
      }
    }
    body->unite(std::move(accesses), job, planned);
    job.members = body->members_;
    job.body = body;
  }

  /// Null unless the task is fused.
  static const fused_body* of(const task& job) {
    return job.members.empty() ? nullptr : static_cast<const fused_body*>(job.body.get());
  }

  /// While this is set it starts no further member. They may have grown since they were fused.
  void halt(bool halted) const { halted_.store(halted, std::memory_order_relaxed); }
  /// Before its item is issued: that one ignores halt().
  void finish_regardless() const { must_finish_ = true; }
  /// Once its item has ended.
  [[nodiscard]] bool was_cut_short() const { return cut_short_; }

  /// Whether its members overwrite all of these rows before any reads them.
  [[nodiscard]] bool overwrites_unread(const storage& buffer, range_set rows) const {
    for (const fused_member& member : members_) {
      range_set overwritten;
      for (const access& through : member.job->accesses) {
        if (through.buffer.get() != &buffer) continue;
        const range window = member.job->window(through, member.job->indices());
        if (through.reads() && rows.count(window) > 0) return false;
        if (through.writes()) overwritten.insert(window);
      }
      rows.erase(overwritten);
    }
    return rows.empty();
  }

 private:
  struct wanted {
    std::size_t buffer = 0;
    const access* through = nullptr;
    range window;
    std::size_t binding = 0;
    bool live_in = false;

    [[nodiscard]] auto kind() const { return std::pair(buffer, through->mode == access_mode::value); }
  };

  /// Where a member's rows lie within an access of the fused task.
  struct portion {
    std::size_t binding = 0;
    std::size_t access = 0;
    std::size_t offset = 0;
  };

  void unite(std::vector<wanted> accesses, task& job, planned_task& planned) {
    std::erase_if(accesses, [](const wanted& each) { return each.window.empty(); });
    std::ranges::sort(accesses, {}, [](const wanted& each) { return std::pair(each.kind(), each.window.begin); });
    for (std::size_t i = 0; i < accesses.size(); ++i) {
      const wanted& next = accesses[i];
      if (i == 0 || accesses[i - 1].kind() != next.kind() || job.accesses.back().map.fixed.end < next.window.begin) {
        job.accesses.push_back({next.through->buffer, next.through->mode, mapping::onto(next.window)});
        planned.buffers.push_back(next.buffer);
      }
      const std::size_t position = job.accesses.size() - 1;
      access& joint = job.accesses.back();
      joint.map.fixed = hull(joint.map.fixed, next.window);
      // Never overwrite: a member that is not reached must leave its rows as they were.
      if (next.through->writes()) joint.mode = access_mode::update;
      if (next.live_in && (planned.live_in.empty() || planned.live_in.back() != position))
        planned.live_in.push_back(position);
      portions_.push_back({next.binding, position, joint.buffer->bytes_of({joint.map.fixed.begin, next.window.begin})});
    }
  }

  static bool run_unless_stopped(const task& member, launch part, stop_poll& poll) {
    poll.start(member);
    part.poll = &poll;
    call_on_host(member, part);
    return poll.skipped() == 0;
  }

  template <bool OnCuda>
  static void run(const task& job, const launch& item) {
    const auto& body = *static_cast<const fused_body*>(job.body.get());
    for (const portion& each : body.portions_)
      body.bindings_[each.binding].data = item.bindings[each.access].data + each.offset;
    launch part = item;
    part.poll = nullptr;
    const binding* next = body.bindings_.data();
    body.cut_short_ = true;
    const bool may_halt = !std::exchange(body.must_finish_, false);
    for (const fused_member& member : body.members_) {
      if (body.halted_.load(std::memory_order_relaxed) && may_halt) return;
      part.indices = {0, member.size};
      part.bindings = {next, member.accesses};
      next += member.accesses;
      if (item.poll == nullptr || member.size == 1) {
        (OnCuda ? member.job->on_cuda : member.on_host)(*member.job, part);
      } else if (!run_unless_stopped(*member.job, part, *item.poll)) {
        return;
      }
    }
    body.cut_short_ = false;
  }

  std::vector<fused_member> members_;
  std::vector<portion> portions_;
  mutable std::atomic<bool> halted_ = false;
  mutable bool cut_short_ = false;
  mutable bool must_finish_ = false;
  mutable std::vector<binding> bindings_;  // All the members' in turn. An unsplit task never runs twice at once.
};

}  // namespace yoke::detail
