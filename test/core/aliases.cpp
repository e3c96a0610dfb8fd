// One memory under two buffers.
#include <doctest/doctest.h>

#include <yoke/yoke.hpp>

#include <cstddef>
#include <latch>
#include <span>
#include <utility>
#include <vector>

#include "small_graphs.hpp"

using small_graphs::appending;
using small_graphs::no_work;
using small_graphs::one_thread;

namespace {

void run_with(const yoke::buffer<int>& written, const auto& read) {
  yoke::graph graph;
  graph.host_task("write", yoke::update(written), no_work);
  graph.host_task("read", yoke::read(read), no_work);
  one_thread().run(graph);
}

}  // namespace

TEST_SUITE_BEGIN("aliases");

TEST_CASE("a graph that writes one of two buffers over the same memory is refused") {
  const doctest::Contains refusal("task \"read\": buffer 1 (4 rows) shares its memory");
  std::vector<int> values(100);
  const std::span all(values);
  CHECK_THROWS_WITH_AS(run_with(yoke::borrow(all), yoke::borrow(all.last(4))), refusal, yoke::error);
  CHECK_NOTHROW(run_with(yoke::borrow(all.first(96)), yoke::borrow(all.last(4))));

  const yoke::buffer adopted(std::move(values));
  CHECK_THROWS_WITH_AS(run_with(adopted, yoke::borrow(all.first(4))), refusal, yoke::error);

  const yoke::buffer<int> owner(4);
  const auto lent = yoke::borrow(owner.write());
  CHECK_THROWS_WITH_AS(run_with(owner, lent), refusal, yoke::error);
  CHECK_THROWS_WITH_AS(run_with(lent, owner), refusal, yoke::error);

  const yoke::buffer<int> new_owner(4);
  yoke::swap_contents(owner, new_owner);
  CHECK_THROWS_WITH_AS(run_with(new_owner, lent), refusal, yoke::error);
  CHECK_NOTHROW(run_with(owner, lent));
}

TEST_CASE("runs over one memory keep their order, though it is borrowed anew for each") {
  std::vector<int> number(1);
  yoke::executor executor({yoke::host_device(2)});
  std::vector<yoke::run_handle> runs;
  for (int digit = 1; digit < 9; ++digit) runs.push_back(executor.run_async(appending(yoke::borrow(number), digit)));
  executor.run(appending(yoke::borrow(number), 9));
  CHECK(number[0] == 123456789);
}

TEST_CASE("a device's copy of a buffer follows what the host writes through its borrower") {
  for (const bool swaps : {false, true}) {
    const yoke::buffer<int> owner(1);
    const auto lent = yoke::borrow(owner.write());
    int seen = -1;
    yoke::graph graph;
    graph.for_each("look", 1, yoke::read(owner), [&](std::size_t i, yoke::view<const int> own) { seen = own[i]; });
    yoke::executor executor({yoke::emulated_device()});
    executor.run(graph);
    if (swaps) {
      yoke::swap_contents(lent, yoke::buffer(std::vector{5}));
    } else {
      lent.write()[0] = 5;
    }
    executor.run(graph);
    CHECK(seen == 5);
  }
}

TEST_CASE("runs that only read one memory overlap") {
  const std::vector<int> values(10);
  std::latch both(2);
  const auto meeting = [&] {
    yoke::graph graph;
    graph.host_task("meet", yoke::read(yoke::borrow(values)),
                    [&](yoke::view<const int> /*values*/) { both.arrive_and_wait(); });
    return graph;
  };
  const yoke::run_handle first = one_thread().run_async(meeting());
  CHECK(one_thread().run(meeting()).epochs() == 1);
}

TEST_CASE("a body may run a graph on the rows of its own view, and a predicate on the memory of its run") {
  std::vector<int> number(1);
  yoke::graph graph;
  graph.task("outer", yoke::update(yoke::borrow(number)), [](yoke::host_chunk /*chunk*/, yoke::view<int> own) {
    one_thread().run(appending(yoke::borrow(std::span(own.data(), 1)), 1));
  });
  for (const yoke::device& device : {yoke::host_device(1), yoke::emulated_device()}) {
    number[0] = 0;
    yoke::executor({device}).run_until(graph, [&] {
      one_thread().run(appending(yoke::borrow(number), 2));
      return number[0] > 100;
    });
    CHECK(number[0] == 1212);
  }
}

TEST_SUITE_END();
