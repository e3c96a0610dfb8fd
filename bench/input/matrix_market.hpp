#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace yoke::bench {

/// Square, in compressed sparse rows. Columns ascend within a row.
struct sparse_matrix {
  std::vector<std::size_t> row_starts{0};  ///< One more than there are rows.
  std::vector<std::uint32_t> columns;
  std::vector<double> values;

  [[nodiscard]] std::size_t rows() const { return row_starts.size() - 1; }
};

/// Reads the matrix of a linear system, gzipped or plain: coordinate or array; real, integer or pattern; general,
/// symmetric or skew-symmetric. Repeated entries are added. Throws bad_input.
sparse_matrix read_matrix_market(const std::string& path);

}  // namespace yoke::bench
