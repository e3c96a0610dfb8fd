// Programs give on any number of ranks what they give in one process.

#include <yoke/algorithm.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "conformance/bodies.hpp"
#include "conformance/platform.hpp"
#include "conformance/program_graph.hpp"
#include "ranks.hpp"
#include "workloads/conjugate_gradient.hpp"
#include "workloads/heat.hpp"

TEST_SUITE_BEGIN("results");

namespace {

using conformance::word;

void gather_all(yoke::mpi::executor& executor, const yoke::graph& graph) {
  for (const yoke::detail::task& job : yoke::detail::handles::state(graph)->tasks) {
    for (const yoke::detail::access& through : job.accesses)
      ranks::internals(executor).all_gather(yoke::detail::shared_storage::of(*through.buffer));
  }
}

std::vector<double> result_alone(const yoke::bench::workload& job, const yoke::graph& graph, std::size_t epochs) {
  job.restart();
  ranks::alone().run(graph, epochs);
  return job.result();
}

void check_workload(const yoke::bench::workload& job, std::size_t epochs) {
  yoke::graph graph;
  job.add_tasks(graph);
  const std::vector<double> expected = result_alone(job, graph, epochs);
  job.restart();
  yoke::mpi::executor executor = ranks::unequal();
  executor.run(graph, epochs);
  gather_all(executor, graph);
  CHECK(job.result() == expected);
  CHECK(expected == job.serial_result(epochs));
}

/// The program's devices, dealt out. Each rank needs one, so the last is repeated where there are too few.
std::vector<yoke::device> own_part_of(conformance::program& plan) {
  while (plan.devices.size() < ranks::count()) {
    plan.devices.push_back(plan.devices.back());
    for (conformance::step& each : plan.steps) {
      if (!each.ratios.empty()) each.ratios.push_back(1);
    }
  }
  const auto border = [&](std::size_t rank) { return rank * plan.devices.size() / ranks::count(); };
  std::vector<yoke::device> own;
  for (std::size_t i = border(ranks::self()); i < border(ranks::self() + 1); ++i)
    own.push_back(i % 3 == 2 ? yoke::host_device(1) : conformance::emulated(plan.devices[i]));
  return own;
}

std::vector<double> draw_ratios(conformance::random& dice) {
  std::vector<double> ratios(ranks::count());
  for (double& ratio : ratios) ratio = dice.pick({0.0, 1.0, 2.0, 7.0});
  ratios[dice.below(ratios.size())] += 1;
  return ratios;
}

/// These graphs are too small for their timings to move a border.
void move_borders(const yoke::executor& executor, conformance::random& dice) {
  for (const auto& [key, borders] : ranks::internals(executor).splits().known) {
    if (!borders->pinned) borders->weights = draw_ratios(dice);
  }
}

void check_random_program(std::size_t seed) {
  conformance::program plan = conformance::random_program(seed);
  const std::vector<yoke::device> devices = own_part_of(plan);
  INFO("YOKE_TEST_SEEDS=", seed, ":1, ", describe(plan));
  conformance::serial_run serial(plan);
  conformance::program_graph parallel(plan);
  conformance::random dice(seed);
  std::optional<yoke::mpi::executor> executor;
  const auto renew = [&] {
    const std::vector<double> ratios = draw_ratios(dice);
    executor.emplace(MPI_COMM_WORLD, yoke::mpi::options{devices, seed % 2 == 0 ? ratios : std::vector<double>()});
    if (seed % 3 == 0) ranks::internals(*executor).ranks().most_message_bytes = 4000;
  };
  renew();
  for (const conformance::program_run& run : plan.runs) {
    executor->run_until(parallel.graph, [&, left = run.epochs]() mutable {
      move_borders(*executor, dice);
      return --left == 0;
    });
    serial.run(run.epochs);
    for (std::size_t i = 0; i < serial.scalars.size(); ++i) CHECK(parallel.scalars[i].get() == serial.scalars[i]);

    const auto& buffer = parallel.buffers[run.buffer];
    conformance::words& expected = serial.buffers[run.buffer];
    const std::size_t partner = (run.buffer + 1) % plan.grids();
    if (run.then == conformance::interlude::read) {
      const auto own = executor->read_local(buffer);
      CHECK(std::ranges::equal(own.values,
                               std::span(expected).subspan(own.rows.begin * plan.columns, own.values.size())));
      CHECK(ranks::sum(own.values.size()) == expected.size());
    } else if (run.then == conformance::interlude::write) {
      for (word& value : executor->write_local(buffer).values) value += 3;
      for (word& value : expected) value += 3;
    } else if (run.then == conformance::interlude::swap) {
      yoke::swap_contents(buffer, parallel.buffers[partner]);
      std::swap(expected, serial.buffers[partner]);
    } else if (run.then == conformance::interlude::new_executor) {
      renew();
    }
  }
  for (std::size_t buffer = 0; buffer < plan.buffers.size(); ++buffer)
    CHECK_WORDS(executor->gather(parallel.buffers[buffer]), serial.buffers[buffer]);
}

constexpr std::size_t clusters = 5;

struct nearest_centre {
  void operator()(std::size_t i, yoke::view<const float> points, yoke::view<const double> centres,
                  yoke::accumulator<double> sums, yoke::accumulator<int> counts) const {
    const auto distance = [&](std::size_t c) {
      return std::hypot(points(i, 0) - centres(c, 0), points(i, 1) - centres(c, 1));
    };
    std::size_t best = 0;
    for (std::size_t c = 1; c < clusters; ++c) best = distance(c) < distance(best) ? c : best;
    for (std::size_t axis = 0; axis < 2; ++axis) sums.add(best, axis, points(i, axis));
    counts.add(best, 1);
  }
};

std::vector<double> k_means(yoke::executor executor) {
  constexpr std::size_t n = 20'000;
  const yoke::buffer<float> points(n, 2);
  const yoke::buffer<double> centres(clusters, 2);
  const yoke::buffer<double> sums(clusters, 2);
  const yoke::buffer<int> counts(clusters);
  const auto values = points.write();
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = yoke::bench::random_fraction(i) / 3;
  std::copy_n(values.begin(), 2 * clusters, centres.write().begin());

  yoke::graph graph;
  graph.for_each("assign", n, yoke::read(points), yoke::read(centres, yoke::whole), yoke::accumulate(sums),
                 yoke::accumulate(counts), nearest_centre{});
  graph.host_task("move", yoke::read(sums), yoke::read(counts), yoke::overwrite(centres),
                  [](yoke::view<const double> total, yoke::view<const int> members, yoke::view<double> moved) {
                    for (std::size_t i = 0; i < 2 * clusters; ++i) moved[i] = total[i] / members[i / 2];
                  });
  executor.run(graph, 8);
  CHECK(std::reduce(counts.read().begin(), counts.read().end()) == n);
  return ranks::copy_of(centres.read());
}

}  // namespace

TEST_CASE("heat") { check_workload(yoke::bench::heat::job({.size = 97}), 25); }

TEST_CASE("conjugate gradient") { check_workload(yoke::bench::conjugate_gradient::job({.size = 60}), 25); }

TEST_CASE("k-means, to rounding") {
  const std::vector<double> expected = k_means(ranks::alone());
  const std::vector<double> centres = k_means(ranks::unequal());
  for (std::size_t i = 0; i < centres.size(); ++i) CHECK(centres[i] == doctest::Approx(expected[i]).epsilon(1e-12));
}

TEST_CASE("random graphs") {
  const yoke::range seeds = conformance::seeds();
  for (std::size_t seed = seeds.begin; seed < seeds.end; ++seed) check_random_program(seed);
}

TEST_CASE("a reduction has the same bits") {
  for (const std::size_t n : {0U, 1U, 3U, 4099U, 300'001U}) {
    yoke::graph graph;
    const auto sum = graph.reduce("sum", n, 0.25F, std::plus<>{}, [](std::size_t i) {
      return (yoke::bench::random_fraction(i) - 0.5F) * static_cast<float>(1U << (i % 20));
    });
    ranks::alone().run(graph);
    const auto expected = std::bit_cast<std::uint32_t>(sum.get());
    for (const auto make_executor : {ranks::unequal, ranks::even}) {
      sum.set(0);
      make_executor().run(graph);
      CHECK(std::bit_cast<std::uint32_t>(sum.get()) == expected);
    }
  }
}

TEST_CASE_TEMPLATE("narrow sums wrap as in one process", T, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t) {
  constexpr std::size_t bins = 300;  // Enough for vector instructions, and a rest.
  constexpr std::size_t votes = 24;
  const auto term = [](std::size_t bin) { return 1000 * bin - 1; };
  const yoke::buffer<T> sums(bins);
  yoke::graph graph;
  graph.for_each("vote", bins * votes, yoke::accumulate(sums),
                 [&](std::size_t i, yoke::accumulator<T> to) { to.add(i % bins, static_cast<T>(term(i % bins))); });
  ranks::even().run(graph);
  for (std::size_t bin = 0; bin < bins; ++bin) CHECK(sums.read()[bin] == static_cast<T>(votes * term(bin)));
}

TEST_CASE("a NaN on any rank is the maximum and the minimum on all") {
  constexpr std::size_t n = 4099;
  for (const std::size_t place : {std::size_t{0}, n / 2, n - 1}) {
    const auto value = [place](std::size_t i) { return i == place ? std::nan("") : static_cast<double>(i); };
    yoke::graph graph;
    const auto most = graph.reduce("most", n, 0.0, yoke::maximum{}, value);
    const auto least = graph.reduce("least", n, 0.0, yoke::minimum{}, value);
    ranks::even().run(graph);
    CHECK(std::isnan(most.get()));
    CHECK(std::isnan(least.get()));
  }
}

TEST_CASE("loops, branches, and a size that changes") {
  const auto run = [](yoke::executor& executor, const yoke::buffer<word>& values) {
    const yoke::scalar<bool> small(true);
    yoke::graph pass;
    pass.for_each("add", values.rows(), yoke::update(values), ranks::add_index{});
    const auto total = pass.reduce("total", values.rows(), word{0}, std::plus<>{}, yoke::read(values),
                                   [](std::size_t i, yoke::view<const word> all) { return all[i]; });
    pass.task("judge", yoke::read(total), yoke::read(pass.epoch()), yoke::overwrite(small),
              [](yoke::host_chunk, word sum, std::size_t passes, yoke::view<bool> flag) {
                flag[0] = (sum + passes) % 5 != 0;
              });
    yoke::graph graph;
    graph.repeat("twice", 2, pass);
    graph.repeat("nothing", SIZE_MAX / 4, yoke::graph());
    graph.repeat_while("while", small, 4, pass);
    graph.when("perhaps", small, pass);
    const yoke::node growing = graph.for_each("grow", 1, yoke::update(values), ranks::add_index{});
    executor.run_until(graph, [&] {
      growing.resize(150 * graph.epoch().get());
      return graph.epoch().get() == 6;
    });
    return pass.epoch().get();
  };
  const yoke::buffer<word> expected(1001);
  const yoke::buffer<word> values(1001);
  yoke::executor alone = ranks::alone();
  yoke::mpi::executor executor = ranks::unequal();
  CHECK(run(executor, values) == run(alone, expected));
  CHECK(std::ranges::equal(executor.gather(values), expected.read()));
}

TEST_CASE("unsplit tasks on tiles are dealt out, and each runs once") {
  constexpr std::size_t tiles = 12;
  const yoke::buffer<word> values(tiles);
  std::atomic<word> runs = 0;
  yoke::graph graph;
  for (std::size_t tile = 1; tile < tiles; ++tile) {
    graph.task("next", yoke::read(values, yoke::rows(tile - 1, tile)), yoke::update(values, yoke::rows(tile, tile + 1)),
               [&runs, tile](yoke::host_chunk, yoke::view<const word> before, yoke::view<word> own) {
                 own[tile] += before[tile - 1] + 1;
                 ++runs;
               });
  }
  yoke::mpi::executor executor = ranks::unequal();
  executor.run(graph, 2);
  CHECK(runs > 0);
  CHECK(ranks::sum(runs) == 2 * (tiles - 1));
  CHECK(executor.gather(values)[tiles - 1] == 11 * 12 / 2 + 11);
}

TEST_CASE("algorithms") {
  constexpr std::size_t n = 50'000;
  std::vector<word> input(n);
  for (std::size_t i = 0; i < n; ++i) input[i] = conformance::mix(i) % 1000;
  const yoke::buffer<word> values(input);
  const yoke::buffer<word> sums(n);
  const yoke::buffer<word> odd(n);
  yoke::graph graph;
  yoke::inclusive_scan(graph, values, sums);
  const auto kept = yoke::copy_if(graph, values, odd, [](word value) { return value % 2 == 1; });
  yoke::sort(graph, values);
  yoke::mpi::executor executor = ranks::unequal();
  executor.run(graph);

  std::vector<word> expected(n);
  std::inclusive_scan(input.begin(), input.end(), expected.begin());
  CHECK(std::ranges::equal(executor.gather(sums), expected));
  expected.erase(std::ranges::copy_if(input, expected.begin(), [](word value) { return value % 2 == 1; }).out,
                 expected.end());
  CHECK(std::ranges::equal(executor.gather(odd).first(kept.get()), expected));
  std::ranges::sort(input);
  CHECK(std::ranges::equal(executor.gather(values), input));
}

TEST_SUITE_END();
