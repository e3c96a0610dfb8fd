#pragma once

#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/detail/observe/run_tracer.hpp>
#include <yoke/detail/observe/run_watch.hpp>
#include <yoke/detail/observe/trace_file.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/runtime/crew.hpp>
#include <yoke/detail/runtime/entry_points.hpp>
#include <yoke/detail/schedule/knowledge.hpp>
#include <yoke/detail/schedule/session.hpp>
#include <yoke/detail/sync/party.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace yoke::detail {

/// An executor's crews, and what they share.
class crew_pool {
  struct berth;

 public:
  /// A run's hold on a crew.
  class lease {
   public:
    lease(crew_pool& pool, graph_state& graph) : pool_(&pool) {
      const std::scoped_lock lock(pool.mutex_);
      pool.open();
      berth_ = &pool.find_berth(graph);
      state_ = pool.session_for(graph, staff());
      ++berth_->runs;
      staff().caller = std::this_thread::get_id();
      staff().outer = body_owner;
      staff().launch_step = launched_at.step;
      was_for_an_observer_ = staff().for_an_observer.exchange(works_for_an_observer());
    }
    lease(const lease&) = delete;
    lease& operator=(const lease&) = delete;

    ~lease() {
      const std::scoped_lock lock(pool_->mutex_);
      staff().for_an_observer = was_for_an_observer_;
      if (--berth_->runs == 0) staff().end_run();
    }

    [[nodiscard]] crew& staff() const { return *berth_->staff; }
    [[nodiscard]] const std::shared_ptr<session>& state() const { return state_; }

   private:
    crew_pool* pool_;
    berth* berth_ = nullptr;
    std::shared_ptr<session> state_;
    bool was_for_an_observer_ = false;  // An observer's run has the crew of the run that it watches.
  };

  /// Opens nothing until the first run. Without recipes it uses what YOKE_DEVICES names, or else whatever the host has.
  crew_pool(std::optional<std::vector<device_recipe>> recipes, strategy_maker policy)
      : recipes_(std::move(recipes)), make_strategy_(std::move(policy)) {}

  const process_stamp made_in;

  /// The same devices and policy, unopened.
  [[nodiscard]] std::unique_ptr<crew_pool> blank_copy() const {
    return std::make_unique<crew_pool>(recipes_, make_strategy_);
  }

  /// Calls `use(machine, knowledge, notes)` while no dispatcher is at work.
  template <class Use>
  auto inspect(Use use) {
    const own_arithmetic quietly;
    const std::scoped_lock lock(mutex_);
    open();
    return use(first().host(), learnt_, first().devices().notes);
  }

  [[nodiscard]] std::vector<device_facts> facts() {
    return inspect([this](const auto&... /*state*/) { return first().devices().facts(); });
  }

  /// From inside inspect(). Null unless a trace was asked for and cannot be written.
  [[nodiscard]] const std::string* trace_failure() const { return trace_ != nullptr ? trace_->failure() : nullptr; }

  /// From inside inspect().
  [[nodiscard, gnu::cold]] bool has_used_a_gpu(const std::vector<device_report>& tallies) const {
    const std::vector<device_facts> listed = first().devices().facts();
    for (std::size_t i = 0; i < std::min(listed.size(), tallies.size()); ++i) {
      if (listed[i].kind == device_kind::cuda && tallies[i].items > 0) return true;
    }
    return false;
  }

  /// From inside inspect(): what was learnt has been replaced, so graphs must start from it afresh.
  void forget_sessions() {
    for (const berth& each : berths_) each.staff->forget_sessions();
  }

 private:
  struct berth {
    std::unique_ptr<crew> staff;
    std::size_t runs = 0;  // A run's predicate starts its own on the same crew.
  };

  [[nodiscard]] crew& first() const { return *berths_.front().staff; }

  void open() {
    if (berths_.empty()) open_devices();
  }

  [[gnu::cold]] void open_devices() {
    const own_arithmetic quietly;
    const auto named = recipes_ ? std::nullopt : recipes_from_environment();
    auto staff = std::make_unique<crew>(mutex_, rota_, recipes_ ? recipes_ : named);
    if (named && std::ranges::count(*named, device_kind::cuda, &device_recipe::kind) > 0)
      staff->devices().notes = find_gpus().notes;
    strategy_ = make_strategy_(staff->host().listed());
    for (const device_state& each : staff->host().devices) {
      if (each.has_memory()) rota_.count_memory(each.traits.memory->budget());
    }
    trace_ = trace_file::from_environment();
    if (trace_ != nullptr) first_traced_ = trace_->devices_numbered.fetch_add(staff->host().devices.size());
    add_berth(std::move(staff));
  }

  [[gnu::cold]] berth& add_berth(std::unique_ptr<crew> staff) {
    if (trace_ != nullptr) {
      staff->trace_with(std::make_unique<run_tracer>(*trace_, staff->host(), staff->devices().facts(), first_traced_,
                                                     berths_.size()));
    }
    berth& added = berths_.emplace_back(berth{std::move(staff)});
    rota_.enrol(added.staff->claim());
    return added;
  }

  berth& find_berth(const graph_state& graph) {
    berth* idle = nullptr;
    for (berth& each : berths_) {
      if (each.runs > 0 && each.staff->caller == std::this_thread::get_id() && each.staff->outer == body_owner)
        return each;
      if (each.runs == 0 && (idle == nullptr || (!fitting_of(graph, *idle->staff) && fitting_of(graph, *each.staff))))
        idle = &each;
    }
    for (const berth& each : berths_) {
      if (each.runs == 0 && &each != idle) each.staff->clear_up();
    }
    if (idle != nullptr) return *idle;
    const own_arithmetic quietly;
    return add_berth(std::make_unique<crew>(mutex_, rota_, first().devices()));
  }

  static std::shared_ptr<session> fitting_of(const graph_state& graph, const crew& staff) {
    for (const graph_state::fitting& each : graph.fittings) {
      if (each.crew.lock() == staff.identity()) return each.state;
    }
    return nullptr;
  }

  std::shared_ptr<session> session_for(graph_state& graph, crew& staff) {
    const auto has_failed = [](const device_state& each) { return each.has_memory() && each.traits.memory->lost(); };
    const auto failed = static_cast<std::size_t>(std::ranges::count_if(staff.host().devices, has_failed));
    if (std::exchange(failed_devices_, failed) != failed) forget_sessions();
    if (auto known = fitting_of(graph, staff)) return known;
    std::erase_if(graph.fittings, [](const graph_state::fitting& each) { return each.crew.expired(); });
    const auto obstacle = [&staff](const task& job, std::size_t device) {
      return staff.devices().backends[device]->obstacle(job);
    };
    graph.fittings.push_back({staff.identity(), std::make_shared<session>(staff.host(), strategy_, obstacle, learnt_)});
    return graph.fittings.back().state;
  }

  std::optional<std::vector<device_recipe>> recipes_;
  strategy_maker make_strategy_;
  strategy strategy_;
  std::mutex mutex_;
  memory_rota rota_;
  knowledge learnt_;
  std::size_t failed_devices_ = 0;
  trace_file* trace_ = nullptr;
  std::size_t first_traced_ = 0;  // The trace's number for the first device.
  std::deque<berth> berths_;      // Last, so that its threads have ended before the rest goes.
};

}  // namespace yoke::detail
