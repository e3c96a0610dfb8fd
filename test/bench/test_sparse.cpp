// Sparse reads on simulated GPUs.
#include <doctest/doctest.h>

#include <yoke/simulator.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "conformance/random.hpp"

namespace {

struct unrun {
  template <class... Views>
  double operator()(std::size_t /*i*/, Views... /*views*/) const {
    return 0;
  }
};

/// The kernels of CG with five entries in a row, on cards at 4:2:1 whose best moves 800 GB/s.
double seconds_for_cg(std::size_t far_spacing, double peer_gb_s) {
  constexpr std::size_t n = std::size_t{4} << 20U;
  const yoke::buffer<unsigned> offsets(n + 1);
  const yoke::buffer<unsigned> columns(5 * n);
  const auto starts = offsets.write();
  const auto named = columns.write();
  for (std::size_t i = 0; i <= n; ++i) starts[i] = static_cast<unsigned>(5 * i);
  for (std::size_t k = 0; k < named.size(); ++k) {
    named[k] = static_cast<unsigned>(far_spacing > 0 && k % far_spacing == 7 ? conformance::mix(k) % n
                                                                             : std::min(k / 5 + k % 5, n - 1));
  }
  const yoke::buffer<double> d(n);
  const yoke::buffer<double> q(n);
  const yoke::buffer<double> r(n);
  const auto own = yoke::segments(offsets);
  yoke::graph graph;
  graph.for_each("product", n, yoke::read(columns, own), yoke::read(d, yoke::indexed_by(columns, own)),
                 yoke::overwrite(q), unrun{});
  const auto dq = graph.reduce("dq", n, 0.0, std::plus<>{}, yoke::read(d), yoke::read(q), unrun{});
  const auto rr =
      graph.reduce("descend", n, 0.0, std::plus<>{}, yoke::read(dq), yoke::read(q), yoke::update(r), unrun{});
  graph.for_each("turn", n, yoke::read(rr), yoke::read(r), yoke::update(d), unrun{});
  yoke::simulator host(
      {.gpus = {{}, {.speed = 0.5, .link_gb_s = 12}, {.speed = 0.25, .link_gb_s = 12}}, .peer_gb_s = peer_gb_s});
  for (const auto& [name, bytes] : {std::pair{"product", 80.0}, {"dq", 16.0}, {"descend", 48.0}, {"turn", 24.0}})
    host.cost(name, bytes * n / 800e9);
  host.run(graph, 300);
  return host.run(graph, 300).seconds();
}

}  // namespace

TEST_CASE("CG with a far entry in a thousand keeps 0.85 of the banded speed" * doctest::test_suite("placement")) {
  for (const double peer_gb_s : {0.0, 12.0}) {
    const double ratio = seconds_for_cg(0, peer_gb_s) / seconds_for_cg(1000, peer_gb_s);
    MESSAGE("Simulated, with peer links of ", peer_gb_s, " GB/s: ", ratio);
    CHECK(ratio >= 0.85);
  }
}
