// Each policy alone, on a snapshot made here. No dispatcher runs, and no command is issued.
#include <yoke/detail/backend/simulated/backend.hpp>
#include <yoke/detail/graph/compiled.hpp>
#include <yoke/detail/schedule/model/buffer_watch.hpp>
#include <yoke/detail/schedule/model/timing.hpp>
#include <yoke/detail/schedule/placement/first_split.hpp>
#include <yoke/detail/schedule/placement/planner.hpp>
#include <yoke/detail/schedule/split/feeder.hpp>
#include <yoke/detail/schedule/split/homes.hpp>
#include <yoke/detail/schedule/split/prober.hpp>
#include <yoke/detail/schedule/unsplit/fuser.hpp>
#include <yoke/detail/schedule/unsplit/placer.hpp>
#include <yoke/yoke.hpp>

#include <doctest/doctest.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

using namespace yoke::detail;
using yoke::range;

TEST_SUITE_BEGIN("policies");

namespace {

constexpr std::size_t size = 1'000'000;
constexpr std::size_t plenty = std::size_t{1} << 34U;

static_assert(std::is_same_v<decltype(snapshot().context->model(0)), const task_model&>);
static_assert(std::is_same_v<decltype(snapshot().context->device(0)), const device_state&>);

device_traits gpu(double rated_speed = 1, std::size_t memory_bytes = plenty) {
  return {.memory = std::make_shared<simulated_memory>(memory_bytes), .speed_hint = rated_speed, .queues_ahead = true};
}

/// A split task that updates `row_bytes` for each index, starting from the host.
yoke::graph one_loop(std::size_t row_bytes = 0) {
  const yoke::buffer<char> data(size, row_bytes);
  static_cast<void>(data.write());
  yoke::graph graph;
  graph.for_each("loop", size, yoke::update(data), [](std::size_t /*i*/, yoke::view<char> /*data*/) {});
  return graph;
}

yoke::graph unsplit_tasks(std::size_t count) {
  yoke::graph graph;
  for (std::size_t i = 0; i < count; ++i) graph.task(std::to_string(i), [](yoke::host_chunk /*chunk*/) {});
  return graph;
}

/// A graph on some devices, in whatever state a test gives it.
struct scene {
  yoke::graph source;
  const task_graph& graph = *compiled(*handles::state(source));
  device_table table;
  strategy policy = make_strategy(yoke::policies::adaptive{}, table.devices.size());
  graph_models learnt = fresh_models();
  schedule_context context{table, policy, graph, [](const task&, std::size_t) { return std::string(); }, learnt};
  cost_estimates estimates{context};
  share_costs costs{context, estimates};
  epoch_state epoch{context};
  device_outlooks outlooks{context, epoch};
  snapshot state{&context, &epoch, &outlooks};

  scene(yoke::graph tasks, const std::vector<device_traits>& devices) : source(std::move(tasks)), table(devices) {}

  [[nodiscard]] task_group& group() { return context.layout.groups.front(); }

  /// The loop has been timed: whole, it takes these seconds on each device. Its shares meet at `border`.
  void settle(const std::vector<double>& seconds, std::size_t border) {
    for (std::size_t device = 0; device < seconds.size(); ++device) {
      task_cost& cost = context.model(0).on[device];
      cost.assume(5e-6, seconds[device] / size, 1, size);
      cost.rate.restart(seconds[device] / size);
      cost.small_probes = 0;
    }
    group().shares = {{0, border}, {border, size}};
    for (std::size_t device = 0; device < seconds.size(); ++device) {
      home_choice homes;
      choose_homes(context, device, homes);
      apply_homes(context, device, homes);
    }
    estimates.refresh(table);
    epoch.begin(0);
  }

 private:
  graph_models fresh_models() {
    graph_models made;
    model_cache().equip(made, graph, table, policy.rules);
    return made;
  }
};

/// Unsplit tasks that have been timed, by task and then device, with their schedule.
struct timed_tasks : scene {
  prefetcher uploads{context};
  list_scheduler schedule{context, uploads};
  processor_queues queues{context, schedule};
  placer chooser{state, schedule, queues};

  explicit timed_tasks(const std::vector<std::array<double, 2>>& seconds)
      : scene(unsplit_tasks(seconds.size()), {gpu(), gpu()}) {
    for (std::size_t id = 0; id < seconds.size(); ++id) {
      for (std::size_t device = 0; device < 2; ++device) learnt.durations().assume(id, device, seconds[id][device]);
    }
    schedule.search();
    queues.begin_epoch();
    epoch.begin(0);
    queues.mark_ready(epoch.ready);
  }
};

doctest::Approx roughly(double value) { return doctest::Approx(value).scale(0).epsilon(0.04); }

}  // namespace

TEST_CASE("the first split follows the rated speeds, as far as the memories allow") {
  scene roomy(one_loop(8), {gpu(3), gpu(1)});
  CHECK(first_split(roomy.context, roomy.costs, 0) == split{{0, 750'000}, {750'000, size}});
  scene cramped(one_loop(8), {gpu(3, 2'000'000), gpu(1)});
  CHECK(first_split(cramped.context, cramped.costs, 0)[0] == range{0, 200'000});
}

TEST_CASE("the planner proposes the split that the timings show, and changes nothing itself") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.3}, size / 2);
  const plan chosen = planner(on.context, on.estimates, on.costs).choose(0).value();
  CHECK(static_cast<double>(chosen.shares.shares[0][0].end) == roughly(750'000));
  CHECK(on.group().shares[0].end == size / 2);
}

TEST_CASE("the planner moves data only when the epochs to come repay that") {
  scene on(one_loop(100), {gpu(), gpu()});
  on.settle({1e-3, 1e-3}, size);
  storage& data = *on.graph.buffers[0].data;
  data.mark_written(*data.add_extent(data.replica_on(on.table.devices[0].traits.memory, 0), data.all()), data.all());
  planner soon(on.context, on.estimates, on.costs);
  CHECK(soon.choose(0, epochs_ahead{2, 2}).value().is_alone);
  CHECK(soon.left_out(1) == idle_reason::costly_move);
  CHECK_FALSE(planner(on.context, on.estimates, on.costs).choose(0, epochs_ahead{1000, 1000}).value().is_alone);
}

TEST_CASE("the planner gives everything to one device when sharing has measured slower, and later tries again") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({1e-3, 2e-3}, size / 2);
  planner plans(on.context, on.estimates, on.costs);
  on.group().shares = plans.choose(0).value().shares.shares[0];
  for (const double seconds : {5e-3, 900.0, 5e-3}) plans.errors.observe(seconds);
  on.group().shares = plans.choose(0).value().shares.shares[0];
  CHECK(on.group().shares[0] == range{0, size});
  CHECK(plans.left_out(1) == idle_reason::measured_slower);
  on.context.seconds_run = 1;
  CHECK_FALSE(plans.choose(0));
  on.context.seconds_run = 10;
  CHECK_FALSE(plans.choose(0).value().is_alone);
}

TEST_CASE("homes hold a whole share, or as much as leaves room to stream the rest") {
  scene on(one_loop(100), {gpu(), gpu(1, 40'000'000)});
  on.group().shares = {{0, size / 2}, {size / 2, size}};
  home_choice choice;
  choose_homes(on.context, 0, choice);
  CHECK((choice.resident == 1 && choice.claims.at(0).rows == range{0, size / 2}));
  choose_homes(on.context, 1, choice);
  CHECK(choice.resident == roughly(10.0 / 50));
}

TEST_CASE("the feeder starts with one index, and later takes a part of the time that is left") {
  scene on(one_loop(), {gpu(), gpu()});
  on.group().shares = {{0, size / 2}, {size / 2, size}};
  on.epoch.begin(0);
  CHECK(feeder(on.state).choose(1).value().indices == range{size / 2, size / 2 + 1});
  on.settle({0.1, 0.1}, size / 2);
  on.outlooks.set_time(0);
  const batch_choice next = feeder(on.state).choose(0).value();
  CHECK(next.indices.begin == 0);
  CHECK(static_cast<double>(next.indices.size()) == roughly(tuning::batch::queued_part * size / 2));
  CHECK_FALSE(feeder(on.state).choose(0, std::array<std::size_t, 1>{0}));
}

TEST_CASE("the feeder halves a batch that can never fit, and passes on a single index that cannot") {
  scene on(one_loop(100), {gpu(1, 150), gpu()});
  on.settle({0.1, 0.1}, size / 2);
  const feeder chooser(on.state);
  batch_choice unfit{.source = {{0, size / 2}}, .indices = {0, 100}};
  CHECK(chooser.halved(unfit).value().indices == range{0, 50});
  unfit.indices = {0, 1};
  CHECK_FALSE(chooser.halved(unfit));
  CHECK(chooser.elsewhere(unfit).value().to == 1);
}

TEST_CASE("a batch is no longer than a watchdog allows, and no shorter than its overhead needs") {
  device_traits watched = gpu();
  watched.max_item_seconds = 0.25;
  scene slow(one_loop(), {watched, gpu()});
  slow.settle({100, 100}, size / 2);
  CHECK(batch_sizer(slow.state).cut(0, 0, {{0, size / 2}}, forever).size() <= size / 400);
  scene quick(one_loop(), {gpu(), gpu()});
  quick.settle({200e-6, 200e-6}, size / 2);
  CHECK(batch_sizer(quick.state).cut(0, 0, {{0, size / 2}}, forever) == range{0, size / 2});
}

TEST_CASE("a thief takes the end of the latest share, as much as makes both finish together") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.1}, 900'000);
  const work_stealer stealer(on.state);
  CHECK_FALSE(stealer.choose(0));
  const steal taken = stealer.choose(1).value();
  CHECK((taken.victim == 0 && taken.thief == 1 && taken.indices.end == 900'000));
  CHECK(static_cast<double>(taken.indices.size()) == roughly(400'000));
  on.group().open_to({true, false});
  CHECK_FALSE(stealer.choose(1));
}

TEST_CASE("a small batch is not overdue while a long one may have overtaken it") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.1}, size / 2);
  on.table.devices[0].in_flight.push_back({.task = 0, .indices = {0, 100}, .unblocked_at = 1e-3});
  on.table.devices[0].in_flight.push_back({.task = 0, .indices = {100, 100'000}});
  on.outlooks.set_time(0.005);
  CHECK(on.outlooks.of(0).stretch == 1);
  on.outlooks.set_time(0.04);
  CHECK(on.outlooks.of(0).stretch > 3);
}

TEST_CASE("a device that other runs keep for too long gets no item, and even its last index is stolen") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.1}, 1);
  on.epoch.mark_issued(0, 1, {1, size});
  CHECK((feeder(on.state).choose(0) && !work_stealer(on.state).choose(1)));
  on.table.devices[0].backlog = 1;
  on.group().open_to({true, false});
  on.outlooks.set_time(0);
  CHECK_FALSE(feeder(on.state).choose(0));
  CHECK(work_stealer(on.state).choose(1).value().indices == range{0, 1});
}

TEST_CASE("a batch that has to queue behind other runs is as long as that wait") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.1}, size / 2);
  for (device_state& each : on.table.devices) each.backlog = 0.03;
  CHECK(static_cast<double>(feeder(on.state).choose(0).value().indices.size()) == roughly(300'000));
}

TEST_CASE("a batch's wait for other runs is no part of its task's cost") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 0.1}, size / 2);
  on.table.knows_backlogs = true;
  batch done{.indices = {0, size / 2}};
  done.width = 1;
  done.first_start = done.last_start = 0;
  done.mean_duration = done.mean_end = done.last_end = 0.2;
  done.queued_seconds = 0.15;
  learn_from_batch(on.context, 0, done, 0.2, 0);
  CHECK(on.context.model(0).on[0].recent.rate() * size == roughly(0.1));
}

TEST_CASE("nothing is stolen whose results would take longer to come back than the victim saves") {
  scene on(one_loop(100), {gpu(), gpu()});
  on.settle({1e-3, 1e-3}, 900'000);
  CHECK_FALSE(work_stealer(on.state).choose(1));
}

TEST_CASE("rows that a slow device never held are stolen with no return trip") {
  scene on(one_loop(100), {gpu(), gpu()});
  on.settle({0.1, 1e-3}, size / 2);
  const work_stealer stealer(on.state);
  const steal taken = stealer.choose(1).value();
  CHECK(stealer.price(taken).back == 0);
}

TEST_CASE("a device without a share is probed once the graph has run long enough to pay for that") {
  scene on(one_loop(), {gpu(), gpu()});
  on.settle({0.1, 10}, size);
  const work_stealer stealer(on.state);
  CHECK_FALSE(choose_probe(on.state, stealer, 1));
  on.context.seconds_run = 1;
  const steal probe = choose_probe(on.state, stealer, 1).value();
  CHECK((probe.victim == 0 && probe.indices.end == size));
  CHECK(on.context.compute_seconds(0, 1, probe.indices) < tuning::time_for_probes);
  CHECK_FALSE(choose_probe(on.state, stealer, 0));
}

TEST_CASE("the list scheduler puts each task where it suits, and the placer keeps to that") {
  const timed_tasks on({{0.05, 0.01}, {0.01, 0.05}});
  CHECK(on.schedule.epoch_seconds() == roughly(0.01));
  CHECK(on.chooser.choose(0).value().task == 1);
  CHECK(on.chooser.choose(1).value().task == 0);
  CHECK_FALSE(on.chooser.choose_steal(0));
}

TEST_CASE("the placer steals only once a task is overdue") {
  timed_tasks on({{0.01, 0.05}, {0.01, 0.05}});
  const task_choice first = on.chooser.choose(0).value();
  on.epoch.mark_issued(first.task);
  on.queues.mark_issued(on.epoch, 0, {first.task, nullptr, first.seconds}, 0, 0);
  CHECK_FALSE(on.chooser.choose_steal(1));
  on.outlooks.set_time(1);
  on.queues.note_overdue(1);
  CHECK(on.chooser.choose_steal(1).value().task == 1 - first.task);
}

TEST_CASE("the fuser gathers the tiny tasks, and leaves the others") {
  scene on(unsplit_tasks(4), {gpu()});
  for (std::size_t id = 0; id < 4; ++id) on.context.records[id].thread_seconds = id == 2 ? 1e-3 : 1e-6;
  fuser gatherer(on.graph);
  REQUIRE(gatherer.review(on.context));
  REQUIRE(gatherer.clusters().size() == 1);
  CHECK(gatherer.clusters()[0].tasks == std::vector<std::size_t>{0, 1, 3});
}

TEST_SUITE_END();

TEST_CASE("an input is constant until the host changes it, and not at first if it could be swapped with the result") {
  yoke::buffer<float> table(size, 2);
  const yoke::buffer<float> from(size);
  yoke::graph graph;
  graph.for_each("step", size, yoke::read(table), yoke::read(from), yoke::overwrite(yoke::buffer<float>(size)),
                 [](std::size_t /*i*/, const auto&... /*views*/) {});
  scene on(std::move(graph), {gpu(), gpu()});
  buffer_watch watch(on.context);
  const auto constants = [&](bool is_first_epoch) {
    watch.look(is_first_epoch);
    std::vector<bool> by_access;
    for (const std::size_t buffer : on.graph.tasks.front().buffers) by_access.push_back(on.context.constant[buffer]);
    return by_access;
  };

  CHECK(constants(true) == std::vector{true, false, false});
  CHECK(constants(false) == std::vector{true, true, false});
  table.write({0, 1})[0] = 1;
  CHECK(constants(false) == std::vector{false, true, false});
  CHECK(constants(false) == std::vector{true, true, false});
}

TEST_CASE("two long windows show the forecast's error, and half of it passes to an arrangement that has not run") {
  const arrangement pair{{true, true, false}};
  const arrangement trio{{true, true, true}};
  const epoch_times forecast{.steady = 100e-6, .waits = 1};
  for (const double error : {20e-6, -20e-6}) {
    forecast_errors errors;
    errors.observe(forecast.steady + error, 16);
    CHECK_FALSE(errors.measured(true).has_value());
    errors.observe(forecast.steady + error, 16);
    REQUIRE(errors.measured(true).has_value());
    errors.learn(pair, forecast, 0, true, 0);
    CHECK(errors.of(pair, forecast, true) / error == doctest::Approx(1));
    CHECK(errors.of(trio, forecast, true) / error == doctest::Approx(0.5));
  }
}
