// Where ordinary programs are placed, on simulated GPUs.
#include <doctest/doctest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "simulated_workloads/judge.hpp"
#include "simulated_workloads/programs.hpp"
#include "simulated_workloads/random_cases.hpp"

TEST_SUITE_BEGIN("placement");

namespace {

using namespace workloads;

constexpr size_t mebi = 1U << 20U;

/// The best is last in a trial, and its rating says that it is the worst.
yoke::simulated_host misrated_trio() {
  return {.gpus = {{.rated_speed = 0.2}, {.speed = 0.5, .link_gb_s = 12}, {.speed = 0.25, .link_gb_s = 12}}};
}

size_t bytes_in(const yoke::report& run) {
  size_t bytes = 0;
  for (const yoke::device_report& each : run.devices()) bytes += each.bytes_in;
  return bytes;
}

doctest::String reason_for_first_device(const yoke::report& run) { return run.left_out().at(0).c_str(); }

}  // namespace

TEST_CASE("a card on a narrow link gets no bulk data") {
  const test_case riser{"", {.gpus = {{}, {.link_gb_s = 0.4}}}, updates(1, 128 * mebi), 3};
  trial own(riser, std::nullopt);
  const yoke::report run = own.host.run(own.source.graph, riser.epochs);
  CHECK(run.devices()[0].bytes_in < run.devices()[1].bytes_in / 40);
  CHECK(run.seconds() < plain_cuda(riser, own.source).value().cold);
}

TEST_CASE("a program that is all traffic stays on the GPU that is truly best, as the forecast for it says") {
  const test_case transforms{"", misrated_trio(), fft(4096), 30};
  trial own(transforms, std::nullopt);
  const yoke::report cold = own.host.run(own.source.graph, transforms.epochs);
  CHECK(cold.devices()[2].share == 1);
  CHECK(static_cast<double>(bytes_in(cold)) < 1.05 * own.source.input_bytes);
  CHECK(reason_for_first_device(cold) == doctest::Contains("exchange in every epoch"));
  const yoke::report warm = own.host.run(own.source.graph, transforms.epochs);
  CHECK(warm.seconds_alone() == doctest::Approx(warm.seconds()).scale(0).epsilon(0.01));
}

TEST_CASE("the forecast for the best device alone holds while all of them share the work") {
  const test_case solver{"", misrated_trio(), conjugate_gradients(4 * mebi, 2048), 200};
  trial own(solver, std::nullopt);
  const yoke::report run = own.host.run(own.source.graph, solver.epochs);
  CHECK(run.left_out().empty());
  CHECK(run.seconds_alone() == doctest::Approx(plain_cuda(solver, own.source).value().warm).scale(0).epsilon(0.02));
  std::ostringstream text;
  text << run;
  CHECK(doctest::String(text.str().c_str()) == doctest::Contains("alone: device 2 (simulated gpu 2) is forecast"));
}

TEST_CASE("short kernels stay on one GPU, and that is the reason given") {
  const test_case tiny{"", misrated_trio(), conjugate_gradients(mebi / 32, 16), 500};
  trial own(tiny, std::nullopt);
  CHECK(reason_for_first_device(own.host.run(own.source.graph, tiny.epochs)) == doctest::Contains("too short"));
}

TEST_CASE("the levels of multigrid are placed together, once") {
  const test_case cycles{"", misrated_trio(), multigrid(4095), 100};
  trial own(cycles, std::nullopt);
  const yoke::report run = own.host.run(own.source.graph, cycles.epochs);
  CHECK(run.retune_count() <= 2);
  CHECK(run.seconds() < plain_cuda(cycles, own.source).value().cold / 1.15);
}

TEST_CASE("a move that the rest of a run cannot repay is not made") {
  const test_case sweeps{"", {.gpus = {{.link_gb_s = 1}, {.link_gb_s = 1}}}, updates(1, 64 * mebi), 100};
  trial own(sweeps, std::nullopt);
  own.host.run(own.source.graph, 100);
  yoke::detail::change_speed(own.host, 0, 0.8);
  CHECK(bytes_in(own.host.run(own.source.graph, 12)) < 8 * mebi);
}

TEST_CASE("a GPU that slows to a quarter is followed within five epochs, through noise") {
  for (const double noise : {0.0, 0.05}) {
    for (const bool is_one_call : {false, true}) {
      CAPTURE(noise);
      CAPTURE(is_one_call);
      const test_case solver{"", {.gpus = {{}, {}}}, conjugate_gradients(4 * mebi, 2048), 100};
      trial own(solver, std::nullopt);
      yoke::detail::add_timer_noise(own.host, noise, 1);
      own.run();
      yoke::detail::change_speed(own.host, 0, 0.25);
      for (int epoch = 0; epoch < 5 && !is_one_call; ++epoch) own.host.run(own.source.graph);
      if (is_one_call) own.host.run_until(own.source.graph, [left = 5]() mutable { return --left == 0; });
      CHECK(own.host.run(own.source.graph).devices()[0].share == doctest::Approx(0.2).scale(0).epsilon(0.15));
    }
  }
}

TEST_CASE("noise does not seem to suit a few independent tasks to different GPUs") {
  const test_case sweeps{
      "", {.gpus = {{}, {.speed = 0.7}, {.speed = 0.5}, {.speed = 0.4}, {.speed = 0.3}}}, updates(5, 2 * mebi), 400};
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    CAPTURE(seed);
    trial own(sweeps, std::nullopt);
    yoke::detail::add_timer_noise(own.host, 0.05, seed);
    const yoke::report run = own.host.run(own.source.graph, sweeps.epochs);
    CHECK(static_cast<double>(bytes_in(run)) < 1.25 * own.source.input_bytes);
  }
}

TEST_CASE("layers that fit only across the GPUs stay there, and only their activations travel") {
  test_case model{"", misrated_trio(), layers(28, 8, 1e-4), 40};
  for (yoke::simulated_gpu& gpu : model.host.gpus) gpu.memory_bytes = 1100 * mebi;
  trial own(model, std::nullopt);
  own.run();
  CHECK(bytes_in(own.host.run(own.source.graph)) <= size_t{3} * 8 * 2 * mebi);
}

TEST_CASE("rows that the host has too come from a peer whose link is faster") {
  const yoke::buffer<float> table(16 * mebi);
  table.write()[0] = 1;
  yoke::graph anywhere;  // A task with a choice has the links timed.
  anywhere.task("look up", yoke::read(table), no_chunk{});
  yoke::graph behind_narrow_link;
  behind_narrow_link.task("look up", yoke::read(table), no_chunk{}).only_on({1});
  yoke::simulator host({.gpus = {{}, {.link_gb_s = 0.4}}, .peer_gb_s = 20});
  host.run(anywhere);
  CHECK(host.run(behind_narrow_link).seconds() < 1.2 * 64 * mebi / 20e9);
}

TEST_CASE("an accumulation on one GPU costs no more than plain CUDA") {
  const test_case clusters{"", {.gpus = {{}}}, k_means(1U << 16U, 32, 16), 2000};
  trial own(clusters, std::nullopt);
  const double extra = own.run_twice().warm - plain_cuda(clusters, own.source).value().warm;
  CHECK(extra / static_cast<double>(clusters.epochs) < 0.3 * kernel_start);
}

TEST_CASE("stages that only_on has set overlap") {
  constexpr size_t batches = 16;
  yoke::graph graph;
  for (size_t batch = 0; batch < batches; ++batch) {
    const yoke::buffer<float> x(1024);
    for (size_t layer = 0; layer < 8; ++layer) graph.task("layer", yoke::update(x), no_chunk{}).only_on({layer / 4});
  }
  yoke::simulator host({.gpus = {{}, {}}});
  host.cost("layer", 1e-3);
  host.run(graph, 4);
  CHECK(host.run(graph).seconds() < 1.05 * (batches + 1) * 4e-3);
}

TEST_CASE("drawn cases that once fell short keep their speed over plain CUDA") {
  struct expectation {
    const char* what;
    std::uint64_t seed;
    cold_and_warm least;
    double noise = 0;
  };
  const std::array cases{
      expectation{"constant rows that are still arriving are not stolen", 1210, {1.95, 1.9}},
      expectation{"nor are they in a run of known length", 1104, {1.2, 2.1}},
      expectation{"an unsplit task is not tried where its inputs cost too much to bring", 1258, {0.93, 0.98}},
      expectation{"nor late in a loop", 1196, {1.2, 1.25}},
      expectation{"a GPU that is rated too low gets an unsplit task to show it", 2273, {0.93, 0.98}},
      expectation{"fusing keeps what was learnt of the devices", 1187, {0.93, 0.98}},
      expectation{"a split task's first copies do not mislead the unsplit ones", 1085, {1.44, 1.65}},
      expectation{"tasks too short to teach anything are not probed", 1136, {0.95, 0.98}},
      expectation{"a losing replay is not blamed on the placement", 1065, {3, 3.1}},
      expectation{"a GPU that noisy trials have wronged gets a try", 1025, {0.97, 0.99}, 0.05},
      expectation{"a GPU that has run no layer is tried with one, and not with all", 4183, {0.93, 0.98}},
      expectation{"a placement that has lost is not tried again and again", 5156, {1, 1}},
      expectation{"a loop does not spend a lead that it has yet to earn", 5301, {0.93, 0.98}},
      expectation{"a short loop does not wait for a narrow link", 5754, {0.93, 0.98}},
      expectation{"the PID sees a replay's wait for the host's rows", 5608, {0.97, 0.98}},
      expectation{"the dynamic path wins back a split that it runs faster", 5733, {1.4, 1.5}},
      expectation{"staged copies do not make a third GPU seem useless", 5416, {1.28, 1.28}},
      expectation{"a run of known length does not place layers for later runs", 5333, {0.93, 0.98}},
      expectation{"shares that are running are not charged for new homes", 5011, {4.2, 4.7}},
      expectation{"a plan does not wait for a prefetch that saves nothing", 5011, {4.2, 4.7}, 0.05},
      expectation{"a GPU does not seem to slow down when its fixed cost becomes known", 8047, {0.98, 0.98}},
      expectation{"GPUs in doubt are tried in turn", 5643, {0.97, 0.98}, 0.05},
      expectation{"an idle GPU is probed with rows that it has prefetched", 5106, {1.1, 0.98}},
      expectation{"a probe that only loaded the code is repeated", 8280, {0.85, 0.98}},
      expectation{"split tasks that have yet to run shorten the horizon of unsplit ones", 8121, {0.93, 0.98}},
      expectation{"rows outside a GPU's home are not waited for", 7132, {2.2, 1.2}},
      expectation{"sums that follow their GPU do not hide the fastest", 8100, {0.98, 0.98}},
      expectation{"other GPUs run an independent task while the best has its own", 7291, {1.45, 1.45}},
      expectation{"but not where they would then wait for it", 7056, {1.25, 1.3}},
      expectation{"a first trial does not send a whole matrix over a narrow link", 8296, {2.4, 2.9}},
      expectation{"a cluster that is probed on a slower GPU has not grown", 636, {0.93, 0.98}},
      expectation{"caution about an untimed task does not outweigh seconds of copies", 885, {0.93, 0.98}},
      expectation{"GPUs that got layers of different models are not compared by them", 111, {0.93, 0.98}},
      expectation{"a rate from trials that were nearly all fixed cost outlasts the first epoch", 2151, {0.93, 0.97}},
      expectation{"the best GPU alone is one that has room for the layers", 9083, {0.93, 0.98}},
      expectation{"cheap probes come first, and a prefetch to one peer does not bar the others", 9282, {0.9, 0.98}},
  };
  for (const expectation& each : cases) {
    INFO(std::string(each.what));
    const test_case drawn = case_generator::draw(each.seed);
    trial own(drawn, std::nullopt);
    yoke::detail::add_timer_noise(own.host, each.noise, each.seed);
    const cold_and_warm taken = own.run_twice();
    const cold_and_warm plain = plain_cuda(drawn, own.source).value();
    CHECK(plain.cold / taken.cold >= each.least.cold);
    CHECK(plain.warm / taken.warm >= each.least.warm);
  }
}

TEST_CASE("columns and named rows that have crossed a narrow link stay there") {
  constexpr size_t side = 4000;
  constexpr size_t epochs = 200;
  const yoke::buffer<float> table(side, side);
  (void)table.write();
  const yoke::buffer<int> names(side / 2);
  const auto scattered = names.write();
  for (size_t i = 0; i < side / 2; ++i) scattered[i] = static_cast<int>(i * 2027 % side);
  const yoke::buffer<float> sums(side);
  yoke::graph by_columns;
  by_columns.for_each("sum", side, yoke::read(table, yoke::transposed), yoke::overwrite(sums), no_result{});
  yoke::graph by_names;
  by_names.for_each("sum", side / 2, yoke::read(table, yoke::indexed_by(names)), yoke::overwrite(sums), no_result{});
  for (const yoke::graph* graph : {&by_columns, &by_names}) {
    for (const double kernel : {1e-3, 20e-3}) {  // Only the first is replayed.
      CAPTURE(graph == &by_names);
      CAPTURE(kernel);
      yoke::simulator host({.gpus = {{}, {.speed = 3, .rated_speed = 3, .link_gb_s = 0.5}}});
      host.cost("sum", kernel);
      host.run(*graph, epochs);
      const yoke::report warm = host.run(*graph, epochs);
      CHECK(bytes_in(warm) == 0);
      CHECK(warm.seconds() < 1.1 * epochs * kernel / 4);
    }
  }
}

TEST_CASE("columns that are written in place stay on one GPU, and do not visit the host") {
  constexpr size_t side = 4000;
  constexpr size_t epochs = 100;
  constexpr double kernel = 1e-3;
  const yoke::buffer<float> table(side, side);
  (void)table.write();
  yoke::graph graph;
  graph.for_each("scale", side, yoke::update(table, yoke::transposed), no_result{});
  for (const size_t gpus : {1U, 2U}) {
    CAPTURE(gpus);
    yoke::simulator host({.gpus = std::vector<yoke::simulated_gpu>(gpus)});
    host.cost("scale", kernel);
    host.run(graph, epochs);
    const yoke::report warm = host.run(graph, epochs);
    CHECK(bytes_in(warm) == 0);
    CHECK(warm.seconds() < 1.05 * epochs * kernel);
  }
}

TEST_CASE("columns are written a few at a time where the whole matrix has no room beside the sums") {
  constexpr size_t side = 3400;  // 44 MiB, beside 60.
  yoke::graph graph;
  graph.for_each("scale", side, yoke::update(yoke::buffer<float>(side, side), yoke::transposed),
                 yoke::accumulate(yoke::buffer<float>(15 * mebi)), no_result{});
  yoke::simulator host({.gpus = {{.memory_bytes = 100 * mebi}}});
  host.cost("scale", 1e-3);
  CHECK(host.run(graph, 3).devices()[0].peak_memory_bytes <= 100 * mebi);
}

TEST_CASE("a short run stays on a CPU that ends it before a GPU could have the data") {
  const test_case short_run{"", {.gpus = {{.link_gb_s = 0.7}}, .cpu_speed = 0.1}, updates(1, 16 * mebi), 10};
  trial own(short_run, std::nullopt);
  const double on_cpu = 10 * own.source.kernel_seconds / short_run.host.cpu_speed;
  CHECK(own.run() < 1.1 * on_cpu);
}

TEST_CASE("placement by hand leaves out a GPU that has no room for a task") {
  const test_case model{"", {.gpus = {{}, {.memory_bytes = mebi}}}, layers(4, 2, 1e-4, 1024), 3};
  const trial own(model, std::nullopt);
  CHECK(best_by_hand(model, own.source).warm >= plain_cuda(model, own.source).value().warm);
}

TEST_CASE("a drawn case can run on its first GPU alone, which the yardsticks need") {
  const test_case drawn = case_generator::draw(5757);  // Its fastest GPU is drawn with less room than a layer takes.
  trial alone(drawn, by_hand{{1, 0, 0, 0, 0}});
  CHECK_NOTHROW(alone.host.run(alone.source.graph));
}

TEST_CASE("a seed always draws the same case, and its best GPU comes first") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    test_case drawn = case_generator::draw(seed);
    CHECK(drawn.epochs == case_generator::draw(seed).epochs);
    program p(std::nullopt);
    drawn.build(p);
    const std::optional<cold_and_warm> first = plain_cuda(drawn, p);
    std::swap(drawn.host.gpus.front(), drawn.host.gpus.back());
    const std::optional<cold_and_warm> last = plain_cuda(drawn, p);
    if (last) CHECK(first.value().cold + first.value().warm <= last->cold + last->warm);
    if (first) CHECK(first->warm >= 0.05);
  }
}

TEST_SUITE_END();
