// A 2-D Walsh-Hadamard transform: along the rows, a transpose, and along the rows again. Each device gets only the
// blocks of its columns that it lacks.
#include <yoke/algorithm/transpose.hpp>
#include <yoke/yoke.hpp>

#include <bit>
#include <iostream>

using std::size_t;

struct transform_row {
  YOKE_HD void operator()(size_t row, yoke::view<int> values) const {
    for (size_t half = 1; half < values.columns(); half *= 2) {
      for (size_t i = 0; i < values.columns(); ++i) {
        if ((i & half) != 0) continue;
        const int sum = values(row, i) + values(row, i + half);
        values(row, i + half) = values(row, i) - values(row, i + half);
        values(row, i) = sum;
      }
    }
  }
};

int main() {
  const size_t rows = 256;
  const size_t columns = 512;
  const yoke::buffer<int> picture(rows, columns);
  const yoke::buffer<int> spectrum(columns, rows);
  // The Walsh function (37, 300), whose transform is one peak.
  const auto pixels = picture.write();
  for (size_t i = 0; i < pixels.size(); ++i) pixels[i] = std::popcount(i & (37 * columns + 300)) % 2 == 0 ? 1 : -1;

  yoke::graph graph;
  graph.for_each("rows", rows, yoke::update(picture), transform_row{});
  yoke::transpose(graph, picture, spectrum);
  graph.for_each("columns", columns, yoke::update(spectrum), transform_row{});
  std::cout << yoke::executor(std::vector(3, yoke::emulated_device()), yoke::policies::even{}).run(graph);

  const auto found = spectrum.read();
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] != (i == 300 * rows + 37 ? static_cast<int>(rows * columns) : 0)) return 1;
  }
}
