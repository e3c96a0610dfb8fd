#pragma once

#include <yoke/dot.hpp>

#include <functional>
#include <string>

#include "support.hpp"

namespace observe_test {

TEST_SUITE("dot") {
  TEST_CASE("each of the user's tasks is one node, with edges from data and from precede") {
    counting work;
    const auto sum = work.graph.reduce("sum", counting::size, 0, std::plus<>{}, yoke::read(work.counts),
                                       [](std::size_t i, yoke::view<const int> n) { return n[i]; });
    work.graph.host_task("print", yoke::read(sum), [](int /*total*/) {});
    work.graph.task("warm up", [](yoke::host_chunk) {}).precede(work.task);
    CHECK(text(yoke::to_dot(work.graph)) == R"(digraph yoke {
  node [shape=box];
  t0 [label="count\n1000"];
  t1 [label="sum\n1000"];
  t3 [label="print\non the host", shape=ellipse];
  t4 [label="warm up", shape=ellipse];
  t0 -> t1 [style=solid];
  t1 -> t3 [style=solid];
  t4 -> t0 [style=dashed];
}
)");
  }

  TEST_CASE("inner graphs are clusters, tied to their first and last tasks") {
    counting inner;
    inner.graph.host_task("look", yoke::read(inner.counts), [](yoke::view<const int>) {});
    yoke::graph middle;
    middle.repeat("loop", 3, inner.graph);
    yoke::graph outer;
    outer.when("maybe", yoke::scalar<bool>(true), middle).precede(outer.compose("empty", yoke::graph()));
    CHECK(text(yoke::to_dot(outer)) == R"(digraph yoke {
  node [shape=box];
  subgraph cluster_0 {
  t0 [label="maybe\nif its flag is set", shape=hexagon];
  subgraph cluster_1 {
  t1 [label="loop\n3 passes", shape=hexagon];
  t2 [label="count\n1000"];
  t3 [label="look\non the host", shape=ellipse];
  t4 [shape=point];
  }
  t5 [shape=point];
  }
  subgraph cluster_6 {
  t6 [label="empty", shape=hexagon];
  t7 [shape=point];
  }
  t0 -> t1 [style=dotted];
  t1 -> t2 [style=dotted];
  t2 -> t3 [style=solid];
  t3 -> t4 [style=dotted];
  t4 -> t5 [style=dotted];
  t5 -> t6 [style=dashed];
  t6 -> t7 [style=dotted];
}
)");
  }

  TEST_CASE("a graph with a cycle can be drawn") {
    counting work;
    work.graph.host_task("look", yoke::read(work.counts), [](yoke::view<const int>) {}).precede(work.task);
    CHECK(text(yoke::to_dot(work.graph)) == Contains("t0 -> t1 [style=solid];\n  t1 -> t0 [style=dashed];"));
  }

  TEST_CASE("names stay text") {
    const counting work("\"]; \\N <b>&lt;\nΩ 日本\x01\xFF\\");
    CHECK(text(yoke::to_dot(work.graph)) == Contains(R"(t0 [label="\"]; \\N <b>&amp;lt;\nΩ 日本��\\\n1000"];)"));
    CHECK(yoke::to_dot(counting(std::string(20'000, '"')).graph).size() < 2000);
  }
}

}  // namespace observe_test
