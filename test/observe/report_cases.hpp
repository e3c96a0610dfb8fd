#pragma once

#include <yoke/detail/observe/report_sums.hpp>
#include <yoke/detail/runtime/scenario_simulation.hpp>

#include <chrono>
#include <sstream>
#include <thread>
#include <vector>

#include "support.hpp"

// Each cause is set up in virtual time or in plain numbers, so the right efficiency is known.
namespace observe_test {

using yoke::detail::run_info;
using yoke::detail::scenario;

/// The task takes 80 ms at speed 1.
inline scenario gpus(const std::vector<double>& speeds, std::size_t epochs = 20) {
  scenario truth{"test", epochs, 4'000'000, {}, {{"in", 8}, {"out", 4}}, {}, 0};
  for (const double speed : speeds) {
    truth.devices.push_back(
        {"gpu " + std::to_string(truth.devices.size()), {{{0, speed}}}, {{1U << 30U, 12e9}}, 8e-6, 3e-6});
  }
  truth.tasks.push_back({"work", 20e-9, {0}, {1}, {1.0}, 0, 1, {}});
  return truth;
}

template <class Policy = yoke::policies::adaptive>
yoke::report simulate(const scenario& truth, const yoke::detail::task_limits& limits = {}, const Policy& policy = {}) {
  yoke::detail::scenario_simulation run(truth, yoke::detail::make_strategy(policy, truth.devices.size()));
  run.tasks().front().limits = limits;
  run.run();
  return run.explain();
}

inline Approx near(double efficiency) { return Approx(efficiency).scale(0).epsilon(0.02); }

inline yoke::device_report worker(const std::string& name, std::size_t indices, double busy_seconds) {
  return {.name = name, .indices = indices, .busy_seconds = busy_seconds};
}

TEST_SUITE("report") {
  TEST_CASE("a balanced run is limited by its computation, and says how it was retuned") {
    const yoke::report run = simulate(gpus({1, 3}));
    CHECK(run.efficiency() == near(20 * 0.08 / 4 / run.seconds()));
    CHECK(text(run.bottleneck()) == Contains("The computation itself"));
    CHECK(run.left_out().empty());
    REQUIRE(run.retunes().size() == 1);
    CHECK(run.retunes()[0].epoch == 0);
    CHECK(run.retunes()[0].task == "work");
    CHECK(run.retunes()[0].reason == "the first timings");
    CHECK(run.retunes()[0].shares.at(1) == near(0.75));
    CHECK(run.devices()[0].wait_seconds + run.devices()[0].busy_seconds == Approx(run.seconds()));
  }

  TEST_CASE("devices that limits keep idle are named") {
    const Contains named("only_on or pin keep most of the work from device 1");
    scenario truth = gpus({1, 1, 1});
    CHECK(text(simulate(truth, {.devices = {0, 2}}).bottleneck()) == named);
    CHECK(text(simulate(truth, {.devices = {0, 2, 2}}).bottleneck()) == named);
    CHECK(text(simulate(truth, {.ratios = {1, 0, 1}}).bottleneck()) == named);
    CHECK(text(simulate(truth, {.devices = {0, 1, 2}}).bottleneck()) == Contains("The computation itself"));
    truth.tasks = {{"whole", 0.06, {0}, {1}, {1.0}, 0, 1, {}, false}};
    CHECK(text(simulate(truth, {.devices = {0, 2}}).bottleneck()) == Contains("Tasks that are not split"));

    truth.tasks.assign(4, {"whole", 0.06, {0}, {}, {1.0}, 0, 1, {}, false});
    yoke::detail::scenario_simulation run(truth, yoke::detail::make_strategy(yoke::policies::adaptive{}, 3));
    for (yoke::detail::task& job : run.tasks()) job.limits.devices = {0};
    run.run();
    CHECK(text(run.explain().bottleneck()) == named);
  }

  TEST_CASE("work that has become cheaper is not taken for launch costs") {
    yoke::detail::task_model model(100, 1);
    yoke::detail::task_cost& cost = model.on[0];
    for (const double work : {1.0, 20.0}) cost.recent.observe(work, 1e-5 + 2e-3 * work);
    model.learn({});
    for (int batch = 0; batch < 20; ++batch) cost.recent.observe(50, 1e-5 + 1e-4 * 50);
    CHECK(cost.fixed() < 2.1e-5);
    CHECK(cost.recent.rate() * 1e4 == near(1));
  }

  TEST_CASE("nor is the cost of an earlier task of the same name") {
    for (const std::size_t size : {100U, 10'000U}) {
      yoke::detail::task_cost cost;
      cost.assume(1e-5, 20e-3, 1, size);
      for (int epoch = 0; epoch < 5; ++epoch) cost.recent.observe(static_cast<double>(size), 2e-3);
      CHECK(cost.fixed() <= 2e-5);
    }
  }

  TEST_CASE("a split task that gives only one thread work uses only that part of a CPU") {
    const auto nap = [](yoke::host_chunk /*chunk*/) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };
    yoke::graph graph;
    graph.for_chunks("one piece", 1000, nap).min_item(1000);
    yoke::executor runner({yoke::host_device(2)});
    const yoke::report run = runner.run(graph, 3);
    const auto threads =
        static_cast<double>(yoke::detail::describe_devices(*yoke::detail::engine_of(runner))[0].threads);
    const yoke::device_report& cpu = run.devices()[0];
    CHECK(cpu.evidence.narrow_seconds / cpu.busy_seconds == Approx(1 - 1 / threads).epsilon(0.001));
    CHECK(run.efficiency() <= 1 / threads);
  }

  TEST_CASE("a wait for another run's item is not busy time") {
    for (const yoke::device& device : {yoke::host_device(1), yoke::emulated_device()}) {
      yoke::executor runner({device});
      yoke::graph quick;
      quick.for_chunks("quick", 1, [](yoke::host_chunk /*chunk*/) {});
      yoke::graph slow;
      slow.task("slow", [](yoke::host_chunk /*chunk*/) { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
      const yoke::run_handle other = runner.run_until_async(slow, [] { return false; });
      yoke::report run = runner.run(quick);
      const auto have_met = [&] { return run.devices()[0].evidence.queued_seconds > 1e-3; };
      for (int attempt = 0; attempt < 2000 && !have_met(); ++attempt) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        run = runner.run(quick);
      }
      other.request_stop();
      CHECK(have_met());
      CHECK(run.devices()[0].busy_seconds + run.devices()[0].evidence.queued_seconds <= run.seconds());
    }
  }

  TEST_CASE("a wait for the run's own task is not laid to other runs") {
    const auto nap = [](auto... /*index*/) { std::this_thread::sleep_for(std::chrono::milliseconds(1)); };
    yoke::graph graph;
    graph.host_task("first", nap).precede(graph.for_each("split", 10, nap));
    graph.host_task("long", [&] {
      for (int i = 0; i < 20; ++i) nap();
    });
    CHECK(yoke::executor({yoke::host_device(2)}).run(graph).devices()[0].evidence.queued_seconds == 0);
  }

  TEST_CASE("idle threads, other runs and the trace are each named") {
    yoke::device_report cpu = worker("cpu x4", 100, 4);
    cpu.evidence.narrow_seconds = 3;
    CHECK(text(yoke::report(10, 4, {cpu}, {}).bottleneck()) == Contains("Idle threads of device 0 (cpu x4) cost 75%"));
    cpu = worker("cpu x1", 100, 1);
    CHECK(text(yoke::report(10, 4, {cpu}, {}, false, {.trace_seconds = 3}).bottleneck()) ==
          Contains("Writing the trace costs 75%"));
    cpu.evidence.queued_seconds = 3;
    CHECK(text(yoke::report(10, 4, {cpu}, {}).bottleneck()) == "Other runs on the same devices cost 75% of the run.");
  }

  TEST_CASE("no device is left out of an epoch that had no work") {
    yoke::graph graph;
    graph.for_chunks("empty", 0, [](yoke::host_chunk /*chunk*/) {});
    CHECK(yoke::executor({yoke::host_device(1), yoke::host_device(1)}).run(graph).left_out().empty());
  }

  TEST_CASE("a task's name cannot act on a terminal") {
    scenario truth = gpus({1, 3});
    truth.tasks[0].name = "a\x1b[2J\nnote: \xC2\x9B\xFF";
    CHECK(text((std::ostringstream() << simulate(truth)).str()) == Contains("\"a?[2J?note: ?\xEF\xBF\xBD\""));
  }

  TEST_CASE("a slowdown is the reason for a retune, and only the latest retunes are kept") {
    scenario truth = gpus({1, 1}, 300);
    truth.devices[1].speed = {{{0, 1}, {0.3, 0.25}}, 0.7};
    const yoke::report run = simulate(truth);
    CHECK(run.retune_count() > run_info::most_retunes);
    REQUIRE(run.retunes().size() == run_info::most_retunes);
    CHECK(run.retunes().back().epoch > 280);
    CHECK(std::ranges::count(run.retunes(), "a speed has changed", &yoke::retune_report::reason) > 24);
  }

  TEST_CASE("data that is rewritten before each epoch makes a run copy-bound") {
    scenario truth = gpus({1, 1});
    truth.buffers[0] = {"in", 480, true};  // 40 ns an index on the link, and 20 to compute.
    truth.size = 1'000'000;
    const yoke::report run = simulate(truth);
    CHECK(run.efficiency() == near(20 * 0.02 / 2 / run.seconds()));
    CHECK(run.efficiency() < 0.51);
    CHECK(text(run.bottleneck()) == Contains("Copies cost"));
    CHECK_FALSE(text(run.bottleneck()) == Contains("memory"));
  }

  TEST_CASE("a share that is streamed is said not to fit") {
    scenario truth = gpus({1}, 5);
    truth.buffers[0].row_bytes = 1024;
    const yoke::report run = simulate(truth);
    CHECK(text(run.bottleneck()) == Contains("its share does not fit its memory"));
  }

  TEST_CASE("a serial task is named") {
    scenario truth = gpus({1, 1, 1, 1});
    for (auto& device : truth.devices) device.memory.reset();
    truth.tasks.push_back({"tidy up", 0.06, {1}, {}, {1.0}, 0, 1, {}, false});
    const yoke::report run = simulate(truth);
    CHECK(run.efficiency() == near((0.08 + 0.06) / 4 / (0.02 + 0.06)));
    CHECK(text(run.bottleneck()) == Contains("Tasks that are not split"));
    CHECK(text(run.bottleneck()) == Contains("\"tidy up\", takes 60 ms"));
  }

  TEST_CASE("bad ratios are laid to whoever fixed them") {
    const yoke::report pinned = simulate(gpus({1, 3}), {.ratios = {3, 1}});
    CHECK(pinned.efficiency() == near(0.25 / 0.75));
    CHECK(text(pinned.bottleneck()) ==
          "Pinned ratios cost 67% of the run: device 1 (gpu 1) waits for device 0 (gpu 0).");
    const yoke::report even = simulate(gpus({1, 3}), {}, yoke::policies::even{});
    CHECK(even.efficiency() == near(0.25 / 0.5));
    CHECK(text(even.bottleneck()) == Contains("The policy's split costs"));
  }

  TEST_CASE("a job of 4 us is too small for devices that take 16 us to answer") {
    scenario truth = gpus({1, 1}, 200);
    truth.size = 200;
    const yoke::report run = simulate(truth);
    CHECK(run.efficiency() == near(200 * 2e-6 / run.seconds()));
    CHECK(text(run.bottleneck()) == Contains("The job is too small"));
  }

  TEST_CASE("launch costs show when epochs are not short") {
    scenario truth = gpus({1}, 1000);  // So many that the first, when the costs are unknown, hardly counts.
    truth.size = 5000;
    truth.devices[0].fixed = 1e-3;
    const yoke::report run = simulate(truth);
    CHECK(run.efficiency() == near(1000 * 100e-6 / run.seconds()));
    CHECK(text(run.bottleneck()) == Contains("Launching items"));
  }

  TEST_CASE("devices that take turns to be late are not said to have small tasks") {
    scenario truth = gpus({1, 1});
    truth.devices[0].speed = {{{0, 1}, {0.16, 0.25}}, 0.32};
    truth.devices[1].speed = {{{0, 0.25}, {0.16, 1}}, 0.32};
    const yoke::report run = simulate(truth, {}, yoke::policies::even{});
    CHECK(run.efficiency() == near((0.04 + 0.16) / 2 / 0.16));
    CHECK(text(run.bottleneck()) == Contains("Waits between tasks"));
  }

  TEST_CASE("each device without a share has its reason") {
    const auto reason = [](const yoke::report& run) {
      REQUIRE(run.left_out().size() == 1);
      return text(run.left_out().front());
    };
    const yoke::report limited = simulate(gpus({1, 1}), {.devices = {0}});
    CHECK(reason(limited) == Contains("device 1 (gpu 1): pin, only_on"));
    CHECK(limited.efficiency() > 0.98);
    CHECK(reason(simulate(gpus({1, 1}), {}, yoke::policies::static_weighted{{1, 0}})) == Contains("no weight"));

    scenario cramped = gpus({1, 1});
    cramped.devices[0].memory->bytes = 4;
    const yoke::report unable = simulate(cramped);
    CHECK(reason(unable) == Contains("device 0 (gpu 0): it cannot run"));
    CHECK(text(unable.notes().at(0)) == Contains("budget"));

    scenario far = gpus({1, 1}, 400);
    far.size = 50'000;
    far.devices[1].latency = 5e-3;
    const yoke::report unhelpful = simulate(far);
    CHECK(reason(unhelpful) == Contains("device 1 (gpu 1): "));
    CHECK(text(unhelpful.bottleneck()) == Contains("Leaving out device 1 (gpu 1)"));
  }

  TEST_CASE("time outside the epochs goes to the predicate, the network or the start") {
    const auto explain = [](const run_info& facts) {
      return yoke::report(10, 4, {worker("a", 100, 1), worker("b", 300, 1)}, {}, false, facts);
    };
    const yoke::report slow = explain({.epoch_seconds = 1, .predicate_seconds = 3});
    CHECK(slow.efficiency() == Approx(0.25));
    CHECK(text(slow.bottleneck()) ==
          "The predicate or an observer costs 75% of the run: the devices wait 300 ms after each epoch.");
    CHECK(text(explain({.exchange_seconds = 3}).bottleneck()) == "Passing data between ranks costs 75% of the run.");
    CHECK(text(explain({.epoch_seconds = 1}).bottleneck()) == Contains("Starting and ending cost 75%"));
    CHECK(text(explain({.host_task_seconds = 3}).bottleneck()) == Contains("not split leave processors idle"));
  }

  TEST_CASE("a real run accounts for its predicate and its host tasks") {
    const auto nap = [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); };  // At least that long.
    yoke::graph graph;
    graph.host_task("nap", nap);
    int calls = 0;
    const yoke::report alone = yoke::executor({yoke::emulated_device()}).run_until(graph, [&] {
      nap();
      return ++calls == 3;
    });
    const run_info& facts = yoke::detail::info_of(alone);
    CHECK(facts.predicate_seconds >= 0.006);
    CHECK(facts.host_task_seconds >= 0.006);
    CHECK(facts.predicate_seconds + facts.epoch_seconds <= alone.seconds());
    CHECK(facts.longest_task == "nap");
    CHECK(yoke::executor({yoke::host_device(4)}).run(graph, 3).efficiency() <= 0.25);
  }

  TEST_CASE("reports add up over runs and over hosts") {
    const yoke::report stage = simulate(gpus({1, 3}));
    std::vector<yoke::device_report> devices(2);
    run_info facts;
    for (const std::size_t epoch : {0U, 20U}) {
      for (std::size_t i = 0; i < 2; ++i) yoke::detail::add_run(devices[i], stage.devices()[i]);
      yoke::detail::add_run(facts, yoke::detail::info_of(stage), epoch);
    }
    const yoke::report twice(40, 2 * stage.seconds(), devices, {}, false, facts);
    CHECK(twice.efficiency() == Approx(stage.efficiency()));
    CHECK(twice.devices()[1].items == 2 * stage.devices()[1].items);
    CHECK(twice.retunes().at(1).epoch == 20);

    // A host that is twice as fast does as much, and waits for half of the time.
    std::vector<yoke::device_report> other{worker("fast", 40 * 4'000'000, 40 * 0.08 / 8)};
    yoke::detail::weigh_by_indices(devices);
    yoke::detail::weigh_by_indices(other);
    devices.push_back(other.front());
    CHECK(yoke::report(40, twice.seconds(), devices, {}).efficiency() == near(80 * 0.08 / 12 / twice.seconds()));
  }

  TEST_CASE("a report prints all that it knows, and an empty one concludes nothing") {
    yoke::device_report gpu{"gpu", 1, 500, 7, 2, 3, 0.01, 0.0025, 3'000'000, 1'000'000, 4'500'000};
    yoke::device_report cpu{"cpu x2"};
    cpu.evidence.left_out = yoke::detail::idle_reason::short_tasks;
    run_info facts;
    facts.alone = {0, 0.002};
    facts.add_retune({4, "work", "one device is faster alone", {1, 0}});
    std::ostringstream out;
    out << yoke::report(5, 0.0105, {gpu, cpu}, {"a note"}, false, facts);
    CHECK(out.str() == R"(5 epochs in 10.5 ms
device   share %   busy ms   copy ms waited ms     items    steals   streams     MB in    MB out   peak MB
gpu        100.0      10.0       2.5       0.5         7         2         3       3.0       1.0       4.5
cpu x2       0.0       0.0       0.0      10.5         0         0         0       0.0       0.0       0.0
retune: epoch 4, "work" to 100.0% 0.0%: one device is faster alone
left out: device 1 (cpu x2): the tasks are too short to repay waiting for another device
note: a note
alone: device 0 (gpu) is forecast to take 10 ms without its first copies, and this run took 11 ms
efficiency: 95% of the ideal
bottleneck: The computation itself is the limit: only faster bodies or more devices would gain much.
)");
    CHECK(yoke::report().efficiency() == 0);
    CHECK(text(yoke::report().bottleneck()) == Contains("No epoch"));
  }
}

}  // namespace observe_test
