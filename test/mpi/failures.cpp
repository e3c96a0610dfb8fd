// Whatever goes wrong on one rank comes out on all, and none is left waiting.

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <exception>
#include <functional>
#include <stdexcept>
#include <stop_token>

#include "conformance/bodies.hpp"
#include "ranks.hpp"

TEST_SUITE_BEGIN("failures");

namespace {

using cells = yoke::buffer<std::uint64_t>;

struct shift_down {
  std::function<void()> first;

  void operator()(yoke::host_chunk chunk, yoke::view<const std::uint64_t> in, yoke::view<std::uint64_t> out) const {
    first();
    for (std::size_t i = chunk.begin(); i < chunk.end(); ++i) out[i] = 1 + in[i == 0 ? 0 : i - 1];
  }
};

/// `build(graph, values, odd)` makes the last rank's graph differ from the others'.
void check_difference(const std::string& words, const std::function<void(yoke::graph&, const cells&, bool)>& build) {
  yoke::mpi::executor executor = ranks::unequal();
  const cells values(100);
  yoke::graph graph;
  build(graph, values, ranks::self() == ranks::last());
  const std::string failure = ranks::failure_of([&] { executor.run(graph); });
  CHECK_MENTIONS(failure, ranks::named(ranks::last()));
  CHECK_MENTIONS(failure, words);
  ranks::check_alive(executor);
}

}  // namespace

TEST_CASE("a body's exception comes out on every rank, and the next run works") {
  for (std::size_t culprit = 0; culprit < ranks::count(); ++culprit) {
    const cells a(4000);
    const cells b(4000);
    std::atomic<bool> armed = false;
    std::atomic<std::uint64_t> later_items = 0;
    yoke::graph graph;
    graph.for_chunks("there", 4000, yoke::read(a, yoke::halo(1)), yoke::overwrite(b), shift_down{[&] {
                       if (armed) throw std::out_of_range("bad cell");
                     }});
    graph.for_chunks("back", 4000, yoke::read(b, yoke::whole), yoke::overwrite(a), shift_down{[&] { ++later_items; }});
    const auto most = graph.reduce("most", 4000, std::uint64_t{0}, yoke::maximum{}, yoke::read(a),
                                   [](std::size_t i, yoke::view<const std::uint64_t> all) { return all[i]; });
    yoke::mpi::executor executor = ranks::even();
    executor.run(graph, 2);

    armed = ranks::self() == culprit;
    later_items = 0;
    bool own_is_nested = false;
    try {
      executor.run(graph, 5);
      FAIL_CHECK("nothing was thrown");
    } catch (const yoke::mpi::rank_error& failure) {
      CHECK(failure.rank() == culprit);
      CHECK(failure.what() == ranks::named(culprit) + "bad cell");
      try {
        std::rethrow_if_nested(failure);
      } catch (const std::out_of_range&) {
        own_is_nested = true;
      }
    }
    CHECK(own_is_nested == armed);
    CHECK(later_items == 0);
    CHECK(most.get() == 4);

    armed = false;
    executor.run(graph);
    CHECK(most.get() == 6);
    CHECK(graph.epoch().get() == 3);
  }
}

TEST_CASE("no body reads a halo from a rank that has failed") {
  if (ranks::count() == 1) return;
  const cells a(4000);
  const cells b(4000);
  const std::size_t border = 4000 / ranks::count();
  const bool culprit = ranks::self() == 0;
  std::atomic<bool> read_it = false;
  yoke::graph graph;
  graph.for_chunks("there", 4000, yoke::read(a), yoke::overwrite(b),
                   [=](yoke::host_chunk, yoke::view<const std::uint64_t>, yoke::view<std::uint64_t>) {
                     if (culprit) throw 7;
                   });
  graph.for_chunks("back", 4000, yoke::read(b, yoke::halo(1)), yoke::overwrite(a),
                   [&](yoke::host_chunk chunk, yoke::view<const std::uint64_t>, yoke::view<std::uint64_t>) {
                     if (chunk.begin() <= border) read_it = true;
                   });
  CHECK_MENTIONS(ranks::failure_of([&] { ranks::even().run(graph); }),
                 "rank 0: an exception that is no std::exception");
  CHECK_FALSE(read_it);
}

TEST_CASE("after a host task has failed on one rank, all have the same data and no sums are left over") {
  const cells log(2);
  const cells sums(2);
  bool armed = ranks::self() == ranks::last();
  yoke::graph graph;
  graph.for_each("count", 500, yoke::accumulate(sums),
                 [](std::size_t, yoke::accumulator<std::uint64_t> into) { into.add(0, 1); });
  graph.host_task("log", yoke::update(log), [&](yoke::view<std::uint64_t> entries) {
    if (armed) throw std::runtime_error("disk full");
    ++entries[0];
  });
  yoke::mpi::executor executor = ranks::unequal();
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(graph); }), "disk full");
  CHECK(ranks::sum(log.read()[0]) == ranks::count() * log.read()[0]);
  armed = false;
  executor.run(graph);
  CHECK(sums.read()[0] == 500);
}

TEST_CASE("a predicate that throws on one rank while the others gather") {
  const cells values(100);
  yoke::graph graph;
  graph.for_each("add", 100, yoke::update(values), ranks::add_index{});
  yoke::mpi::executor executor = ranks::unequal();
  const auto done = [&] {
    if (ranks::self() == ranks::last()) throw std::runtime_error("no more");
    return executor.gather(values)[1] == 3;
  };
  CHECK(ranks::failure_of([&] { executor.run_until(graph, done); }) == ranks::named(ranks::last()) + "no more");
  CHECK(executor.gather(values)[99] == 99);
}

TEST_CASE("ranks that differ get an error that says where") {
  if (ranks::count() == 1) return;
  const auto add = [](yoke::graph& graph, const cells& values, std::size_t size, const char* name = "add") {
    return graph.for_each(name, size, yoke::update(values), ranks::add_index{});
  };
  check_difference(R"(it has task "add" of size 99 x 1, where rank 0 has task "add" of size 100 x 1)",
                   [&](yoke::graph& graph, const cells& values, bool odd) { add(graph, values, odd ? 99 : 100); });
  check_difference("task \"extra\"", [&](yoke::graph& graph, const cells& values, bool odd) {
    add(graph, values, 100);
    if (odd) add(graph, values, 100, "extra");
  });
  check_difference("101 rows", [&](yoke::graph& graph, const cells& values, bool odd) {
    add(graph, odd ? cells(101) : values, 100);
  });
  check_difference("has made 2 calls of write() or set()", [&](yoke::graph& graph, const cells& /*values*/, bool odd) {
    const yoke::scalar<int> factor(1);
    if (odd) factor.set(7);
    graph.host_task("look", yoke::read(factor), [](int) {});
  });
  check_difference("has made 1 calls of write() or set() on the graph's buffer 1",
                   [&](yoke::graph& graph, const cells& values, bool odd) {
                     add(graph, values, 100);
                     if (odd) values.write()[0] = 1;
                   });
  check_difference("cycle", [&](yoke::graph& graph, const cells& values, bool odd) {
    const yoke::node first = add(graph, values, 100);
    const yoke::node second = add(graph, values, 100);
    if (odd) second.precede(first);
  });
  check_difference("maps those of task \"look\"", [&](yoke::graph& graph, const cells& values, bool odd) {
    const auto mapper = [=](yoke::range part) { return odd ? yoke::range{0, part.end} : part; };
    graph.for_each("look", 100, yoke::read(values, mapper), [](std::size_t, yoke::view<const std::uint64_t>) {});
  });
  check_difference("leaves \"loop\"", [&](yoke::graph& graph, const cells& values, bool odd) {
    yoke::graph inner;
    add(inner, values, 100);
    graph.when("loop", yoke::scalar<bool>(!odd), inner);
  });

  yoke::mpi::executor executor = ranks::unequal();
  const bool odd = ranks::self() == 1;
  const yoke::graph empty;
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(empty, odd ? 2 : 3); }), "rank 1: it runs a graph for 2 epochs");
  const auto gather_or_run = [&] {
    odd ? static_cast<void>(executor.gather(cells(7))) : static_cast<void>(executor.run(empty));
  };
  CHECK_MENTIONS(ranks::failure_of(gather_or_run), "rank 1: it gathers a buffer of 7 rows");
  ranks::check_alive(executor);
}

TEST_CASE("a change on one rank that is refused or changes nothing leaves no trace") {
  const cells a(1000);
  const cells b(1000);
  const auto nothing = [] {};
  yoke::graph pass;
  pass.for_chunks("shift", 1000, yoke::read(a, yoke::halo(1)), yoke::overwrite(b), shift_down{nothing});
  yoke::graph graph;
  const yoke::node loop = graph.repeat("twice", 2, pass);
  yoke::mpi::executor executor = ranks::even();
  std::ranges::fill(executor.write_local(a).values, 4);
  executor.run(graph);
  const bool odd = ranks::self() == 1;
  if (odd) loop.min_item(1);
  executor.run(graph);
  if (ranks::count() == 1) return;

  if (odd) loop.align(64);
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(graph); }), "aligned to 64");
  CHECK(ranks::sum(executor.read_local(b).rows.size()) == 1000);
  if (odd) loop.align(1);
  executor.run(graph);
  CHECK(std::ranges::count(executor.gather(b), 5U) == 1000);
}

TEST_CASE("rows that a rank has lost are an error wherever they are read, until they are overwritten") {
  const cells a(1200);
  const cells b(1200);
  const auto nothing = [] {};
  yoke::mpi::executor executor = ranks::even();
  const yoke::range own = executor.write_local(a).rows;
  if (ranks::self() == 0) yoke::detail::mark_lost(*yoke::detail::handles::state(a), own);
  yoke::graph reading;
  reading.for_chunks("shift", 1200, yoke::read(a), yoke::overwrite(b), shift_down{nothing})
      .only_on({2 * ranks::last()});
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(reading); }), ranks::named(ranks::last()) + "rows [0, ");
  CHECK_MENTIONS(ranks::failure_of([&] { executor.gather(a); }), "were lost");

  yoke::graph writing;
  writing.for_each("fill", 1200, yoke::overwrite(a), [](std::size_t i, yoke::view<std::uint64_t> out) { out[i] = 3; });
  executor.run(writing);
  CHECK(std::ranges::count(executor.gather(a), 3U) == 1200);
}

TEST_CASE("a task for GPUs goes only to ranks that have one") {
  using yoke::detail::device_kind;
  yoke::detail::global_devices everyone;
  everyone.add_rank({{"cpu", device_kind::host}});
  everyone.add_rank({{"gpu", device_kind::cuda}, {"cpu", device_kind::host}});
  yoke::graph graph;
  graph.for_chunks("split", 1000, [](yoke::cuda_chunk) {});
  for (int i = 0; i < 2; ++i) graph.task("unsplit", [](yoke::cuda_chunk) {});
  const yoke::detail::stage_plan route(*yoke::detail::compiled(*yoke::detail::handles::state(graph)), {}, everyone);
  CHECK(route.cuts.front().first_weights == std::vector{0.0, 2.0});
  CHECK(route.stages.back().ranks == std::vector<std::size_t>{1, 1});
}

TEST_CASE("bad options and limits") {
  const auto make = [](std::vector<double> ratios) {
    return ranks::failure_of(
        [&] { yoke::mpi::executor(MPI_COMM_WORLD, {ranks::unequal_devices(), std::move(ratios)}); });
  };
  CHECK_MENTIONS(make(std::vector<double>(9, 1.0)), "9 ratios are pinned, but the communicator has");
  CHECK_MENTIONS(make(std::vector<double>(ranks::count(), ranks::self() == 0 ? 0 : 1)),
                 "rank 0: pinned ratios must be");
  CHECK_THROWS_AS(yoke::mpi::executor(MPI_COMM_NULL), yoke::error);

  yoke::mpi::executor executor = ranks::unequal();
  const cells values(10);
  CHECK_MENTIONS(ranks::failure_of([&] { return executor.gather(values, 99); }), "cannot gather on rank 99");
  yoke::graph graph;
  graph.for_each("add", 10, yoke::update(values), ranks::add_index{}).only_on({2 * ranks::count()});
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(graph); }), "only_on names device");
  yoke::graph for_gpus;
  for_gpus.for_chunks("kernel", 1000, [](yoke::cuda_chunk) {});
  CHECK_MENTIONS(ranks::failure_of([&] { executor.run(for_gpus); }), "needs a GPU");
}

TEST_CASE("one rank's stop or predicate ends the run on all, after whole epochs") {
  const cells values(100);
  yoke::graph graph;
  graph.for_each("add", 100, yoke::update(values), ranks::add_index{});
  yoke::mpi::executor executor = ranks::unequal();
  const auto here_at = [&](std::size_t epoch) {
    return ranks::self() == ranks::last() && graph.epoch().get() == epoch;
  };
  const yoke::report ended = executor.run_until(graph, [&] { return here_at(3); });
  CHECK(ended.epochs() == 3);
  CHECK_FALSE(ended.stopped());

  std::stop_source source;
  const yoke::report stopped =
      executor.run_until(graph, [&] { return here_at(5) && !source.request_stop(); }, source.get_token());
  CHECK(stopped.epochs() == 2);
  CHECK(stopped.stopped());
  CHECK(executor.gather(values)[99] == 5 * 99);

  std::stop_source inside;
  yoke::graph pass;
  pass.host_task("ask", [&] { return ranks::self() == 0 && inside.request_stop(); });
  yoke::graph endless;
  endless.repeat("for ever", SIZE_MAX / 4, pass);
  CHECK(executor.run(endless, 1, inside.get_token()).stopped());
}

TEST_CASE("the child of a fork is refused its parent's executor, which goes on working") {
  yoke::mpi::executor executor = ranks::unequal();
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    try {
      executor.run(yoke::graph());
    } catch (const yoke::error& refusal) {
      ::_exit(std::string(refusal.what()).ends_with("in the child of a fork") ? 0 : 1);
    }
    ::_exit(1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  CHECK(status == 0);
  ranks::check_alive(executor);
}

TEST_SUITE_END();
