#include <yoke/yoke.hpp>
#ifdef WITH_MPI
#include <yoke/mpi.hpp>
#endif

#include <cstddef>
#include <functional>
#include <iostream>

int main() {
#ifdef WITH_MPI
  if (yoke::detail::mpi_has_ended()) return 1;  // It links.
#endif
  constexpr std::size_t n = 1000;
  const yoke::buffer<std::size_t> odd(n);

  yoke::graph graph;
  graph.for_each("fill", n, yoke::overwrite(odd),
                 [] YOKE_HD(std::size_t i, yoke::view<std::size_t> out) { out[i] = 2 * i + 1; });
  const auto sum = graph.reduce("sum", n, std::size_t{0}, std::plus<>{}, yoke::read(odd),
                                [] YOKE_HD(std::size_t i, yoke::view<const std::size_t> in) { return in[i]; });

  std::cout << yoke::executor{}.run(graph);
  return sum.get() == n * n ? 0 : 1;
}
