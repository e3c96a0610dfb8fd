// PageRank over the entries of a Matrix Market file, read as links. A device gets only the ranks that its pages are
// linked from. Without a file, the pages form a ring with a few far links.
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <vector>

#include "input/matrix_market.hpp"

using std::size_t;
using yoke::bench::sparse_matrix;
template <class T>
using in = yoke::view<const T>;

constexpr double damping = 0.85;
constexpr size_t steps = 50;

struct collect {
  YOKE_HD void operator()(size_t page, double unlinked, in<size_t> starts, in<std::uint32_t> sources, in<double> given,
                          yoke::view<double> ranks) const {
    double sum = 0;
    for (size_t k = starts[page]; k < starts[page + 1]; ++k) sum += given[sources[k]];
    ranks[page] = (1 - damping + damping * unlinked) / static_cast<double>(ranks.rows()) + damping * sum;
  }
};

/// Returns the rank of a page without links, which goes to all pages alike.
struct give {
  YOKE_HD double operator()(size_t page, in<double> ranks, in<double> links, yoke::view<double> given) const {
    given[page] = links[page] > 0 ? ranks[page] / links[page] : 0;
    return links[page] > 0 ? 0 : ranks[page];
  }
};

sparse_matrix ring(size_t pages) {
  sparse_matrix links;
  for (size_t page = 0; page < pages; ++page) {
    links.columns.push_back(static_cast<std::uint32_t>((page + 1) % pages));
    if (page % 50 == 0) links.columns.push_back(static_cast<std::uint32_t>(page * page % pages));
    links.row_starts.push_back(links.columns.size());
  }
  return links;
}

std::vector<double> serial_ranks(const sparse_matrix& web, const std::vector<double>& links,
                                 std::vector<double> ranks) {
  for (size_t step = 0; step < steps; ++step) {
    double unlinked = 0;
    for (size_t page = 0; page < ranks.size(); ++page) unlinked += links[page] > 0 ? 0 : ranks[page];
    std::vector<double> next(ranks.size(), (1 - damping + damping * unlinked) / static_cast<double>(ranks.size()));
    for (size_t page = 0; page < ranks.size(); ++page) {
      for (size_t k = web.row_starts[page]; k < web.row_starts[page + 1]; ++k)
        next[page] += damping * ranks[web.columns[k]] / links[web.columns[k]];
    }
    ranks = next;
  }
  return ranks;
}

int main(int argc, char** argv) try {
  const sparse_matrix web = argc > 1 ? yoke::bench::read_matrix_market(argv[1]) : ring(20'000);
  const size_t pages = web.rows();
  std::vector<double> links(pages);
  for (const std::uint32_t source : web.columns) ++links[source];
  const std::vector<double> even(pages, 1 / static_cast<double>(pages));

  const yoke::buffer starts(web.row_starts);
  const yoke::buffer sources(web.columns);
  const yoke::buffer ranks(even);
  const yoke::buffer<double> given(pages);
  const auto own = yoke::segments(starts);
  yoke::graph graph;
  const auto unlinked = graph.reduce("give", pages, 0.0, std::plus<>{}, yoke::read(ranks),
                                     yoke::read(yoke::buffer(links)), yoke::overwrite(given), give{});
  graph.for_each("collect", pages, yoke::read(unlinked), yoke::read(starts, yoke::halo(1)), yoke::read(sources, own),
                 yoke::read(given, yoke::indexed_by(sources, own)), yoke::overwrite(ranks), collect{});
  yoke::executor executor(std::vector(3, yoke::emulated_device()), yoke::policies::even{});
  std::cout << executor.run(graph, steps);

  const auto found = ranks.read();
  std::cout << "The first page is number " << std::ranges::max_element(found) - found.begin() + 1 << ".\n";
  const auto is_close = [](double a, double b) { return std::fabs(a - b) <= 1e-9 * b; };
  return std::ranges::equal(found, serial_ranks(web, links, even), is_close) ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 2;
}
