#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/observe/run_tracer.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/observe/trace_file.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/runtime/run_context.hpp>
#include <yoke/detail/runtime/run_services.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>
#include <yoke/detail/schedule/session.hpp>
#include <yoke/detail/sync/waiter_id.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace yoke::detail {

/// An executor's run contexts, and what they share.
class context_pool {
  struct slot;

 public:
  /// A run's hold on a run context.
  class lease {
   public:
    lease(context_pool& pool, graph_state& graph) : pool_(&pool), own_graph_(&graph) {
      const std::scoped_lock lock(pool.mutex_);
      pool.open();
      slot_ = &pool.find_slot(graph);
      state_ = pool.session_for(graph, context().driver());
      ++slot_->runs;
      context().caller = std::this_thread::get_id();
      context().outer = body_owner;
      context().launch_step = launched_at.step;
      was_for_an_observer_ = context().for_an_observer.exchange(works_for_an_observer());
    }
    lease(const lease&) = delete;
    lease& operator=(const lease&) = delete;

    ~lease() {
      const std::scoped_lock lock(pool_->mutex_);
      context().for_an_observer = was_for_an_observer_;
      if (--slot_->runs == 0) pool_->release(*slot_);
    }

    [[nodiscard]] run_context& context() const { return *slot_->context; }
    /// Of the latest epoch.
    [[nodiscard]] const std::shared_ptr<session>& state() const { return state_; }

    /// For an epoch of the run's own graph, or of one that unrolls it. A run has only one kind.
    const std::shared_ptr<session>& state_for(graph_state& graph) {
      if (&graph == own_graph_) return state_;
      const std::scoped_lock lock(pool_->mutex_);
      return state_ = context().driver().session_for(graph, pool_->strategy_, pool_->learnt_);
    }

   private:
    context_pool* pool_;
    const graph_state* own_graph_;
    slot* slot_ = nullptr;
    std::shared_ptr<session> state_;
    bool was_for_an_observer_ = false;  // An observer's run has the run context of the run that it watches.
  };

  /// Opens nothing until the first run. Without descriptors it uses what YOKE_DEVICES names, or else whatever the host
  /// has.
  context_pool(std::optional<std::vector<device_descriptor>> descriptors, strategy_maker policy)
      : descriptors_(std::move(descriptors)), make_strategy_(std::move(policy)) {}

  const process_stamp made_in;

  /// The same devices and policy, unopened.
  [[nodiscard]] std::unique_ptr<context_pool> blank_copy() const {
    return std::make_unique<context_pool>(descriptors_, make_strategy_);
  }

  [[nodiscard]] const std::shared_ptr<run_services>& services() const { return services_; }

  /// Calls `use(devices, models, notes)` while no dispatcher is at work.
  template <class Use>
  auto inspect(Use use) {
    const own_arithmetic quietly;
    const std::scoped_lock lock(mutex_);
    open();
    return use(first().driver().table(), learnt_, first().devices().notes);
  }

  [[nodiscard]] std::vector<device_info> info() {
    return inspect([this](const auto&... /*state*/) { return first().devices().info(); });
  }

  /// From inside inspect(). Null unless a trace was asked for and cannot be written.
  [[nodiscard]] const std::string* trace_failure() const { return trace_ != nullptr ? trace_->failure() : nullptr; }

  /// From inside inspect().
  [[nodiscard, gnu::cold]] bool has_used_a_gpu(const std::vector<device_report>& counters) const {
    const std::vector<device_info> listed = first().devices().info();
    for (std::size_t i = 0; i < std::min(listed.size(), counters.size()); ++i) {
      if (listed[i].kind == device_kind::cuda && counters[i].items > 0) return true;
    }
    return false;
  }

  /// From inside inspect(): what was learnt has been replaced, so graphs must start from it afresh.
  void forget_sessions() {
    for (const slot& each : slots_) each.context->driver().forget_sessions();
  }

 private:
  struct slot {
    std::unique_ptr<run_context> context;
    std::size_t runs = 0;  // A run's predicate starts its own on the same run context.
    double idle_since = 0;
  };

  [[nodiscard]] run_context& first() const { return *slots_.front().context; }

  void open() {
    if (slots_.empty()) open_devices();
  }

  [[gnu::cold]] void open_devices() {
    const own_arithmetic quietly;
    const auto named = descriptors_ ? std::nullopt : descriptors_from_environment();
    auto context =
        std::make_unique<run_context>(mutex_, arbiter_, services_->loads, nullptr, descriptors_ ? descriptors_ : named);
    if (named && std::ranges::count(*named, device_kind::cuda, &device_descriptor::kind) > 0)
      context->devices().notes = find_gpus().notes;
    strategy_ = make_strategy_(context->driver().table().listed());
    std::size_t width = 0;
    for (const device_state& each : context->driver().table().devices) {
      if (!each.host_tasks_only) width += each.traits.task_lanes + tuning::jobs::queued_per_device;
      if (each.has_memory()) arbiter_.count_memory(each.traits.memory->budget());
    }
    trace_ = trace_file::from_environment();
    if (trace_ != nullptr) first_traced_ = trace_->devices_numbered.fetch_add(context->driver().table().devices.size());
    add_slot(std::move(context));
    services_->background.set_width(width);
  }

  [[gnu::cold]] slot& add_slot(std::unique_ptr<run_context> context) {
    if (trace_ != nullptr) {
      context->trace_with(std::make_unique<run_tracer>(*trace_, context->driver().table(), context->devices().info(),
                                                       first_traced_, contexts_traced_++));
    }
    arbiter_.prepare_to_enrol();
    slot& added = slots_.emplace_back(slot{std::move(context)});
    arbiter_.enrol(added.context->claim());
    return added;
  }

  void release(slot& idle) {
    idle.context->end_run();
    // On a GPU, users keep handles for each lane, and a new run context would have new lanes.
    if (&idle == &slots_.front() || first().driver().table().has_gpus()) return;
    idle.idle_since = clock_seconds();
    alarm_.ring_by(idle.idle_since + tuning::jobs::idle_seconds);
  }

  /// On the alarm's thread, which holds the lock before and after. The first run context stays.
  [[gnu::cold]] void close_idle_slots() {
    std::list<slot> closed;
    for (auto next = std::next(slots_.begin()); next != slots_.end();) {
      const auto each = next++;
      if (each->runs > 0) continue;
      if (const double due = each->idle_since + tuning::jobs::idle_seconds; due > clock_seconds()) {
        alarm_.ring_by(due);
        continue;
      }
      each->context->driver().clear_up();
      arbiter_.withdraw(each->context->claim());
      closed.splice(closed.end(), slots_, each);
    }
    mutex_.unlock();  // Their threads may need it to end.
    closed.clear();
    mutex_.lock();
  }

  slot& find_slot(const graph_state& graph) {
    const auto knows_graph = [&](const slot& which) { return which.context->driver().find_session(graph) != nullptr; };
    slot* idle = nullptr;
    for (slot& each : slots_) {
      if (each.runs > 0 && each.context->caller == std::this_thread::get_id() && each.context->outer == body_owner)
        return each;
      if (each.runs == 0 && (idle == nullptr || (!knows_graph(*idle) && knows_graph(each)))) idle = &each;
    }
    for (const slot& each : slots_) {
      if (each.runs == 0 && &each != idle) each.context->driver().clear_up();
    }
    if (idle != nullptr) return *idle;
    const own_arithmetic quietly;
    return add_slot(
        std::make_unique<run_context>(mutex_, arbiter_, services_->loads, &services_->threads, first().devices()));
  }

  std::shared_ptr<session> session_for(graph_state& graph, epoch_driver& driver) {
    const auto has_failed = [](const device_state& each) { return each.has_memory() && each.traits.memory->lost(); };
    const auto failed = static_cast<std::size_t>(std::ranges::count_if(driver.table().devices, has_failed));
    if (failed != failed_devices_) forget_sessions();
    failed_devices_ = failed;
    return driver.session_for(graph, strategy_, learnt_);
  }

  std::optional<std::vector<device_descriptor>> descriptors_;
  strategy_maker make_strategy_;
  strategy strategy_;
  std::mutex mutex_;
  memory_arbiter arbiter_;
  model_cache learnt_;
  std::size_t failed_devices_ = 0;
  trace_file* trace_ = nullptr;
  std::size_t first_traced_ = 0;  // The trace's number for the first device.
  std::size_t contexts_traced_ = 0;
  std::shared_ptr<run_services> services_ = run_services::make();
  // These come last, so that their threads have ended before the rest goes.
  std::list<slot> slots_;
  alarm_clock alarm_{mutex_, [this] { close_idle_slots(); }};
};

}  // namespace yoke::detail
