#include "input/matrix_market.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

#include "input/input_file.hpp"
#include "input/text.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t most_rows = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t most_entries = std::size_t{1} << 32;

enum class symmetry : std::uint8_t { general, symmetric, skew };

struct entry {
  std::uint32_t row = 0;
  std::uint32_t column = 0;
  double value = 0;
};

/// Memory grows with the entries that the file really holds, whatever its header says.
class reader {
 public:
  explicit reader(const std::string& path) : file_(path) {
    read_banner();
    read_size();
    if (dense_) {
      read_array();
    } else {
      read_coordinates();
    }
    if (next_record()) file_.fail_at_line("more than the " + std::to_string(declared_) + " entries declared");
  }

  sparse_matrix compress() && {
    // By value too, so that repeated entries add up alike on both sides of the diagonal.
    std::ranges::sort(entries_, {}, [](const entry& e) { return std::tuple(e.row, e.column, e.value); });
    sparse_matrix matrix;
    matrix.row_starts.resize(rows_ + 1);
    for (const entry& next : entries_) {
      std::size_t& row_length = matrix.row_starts[next.row + 1];
      if (row_length > 0 && matrix.columns.back() == next.column) {
        matrix.values.back() += next.value;
        if (!std::isfinite(matrix.values.back())) {
          file_.fail("the entries at row " + std::to_string(next.row + 1) + ", column " +
                     std::to_string(next.column + 1) + " add up to more than a double holds");
        }
      } else {
        matrix.columns.push_back(next.column);
        matrix.values.push_back(next.value);
        ++row_length;
      }
    }
    std::partial_sum(matrix.row_starts.begin(), matrix.row_starts.end(), matrix.row_starts.begin());
    return matrix;
  }

 private:
  void read_banner() {
    while (words_.empty()) {
      if (!file_.read_line(line_)) file_.fail("the file is empty");
      line_ = lower_case(line_);
      words_ = words_of(line_);
    }
    // Writers that pass the banner through printf lose one percent sign.
    if ((words_[0] != "%%matrixmarket" && words_[0] != "%matrixmarket") || words_.size() != 5) {
      file_.fail_at_line(
          "expected a Matrix Market banner, such as \"%%MatrixMarket matrix coordinate real general\", and found " +
          excerpt(line_));
    }
    require_one_of(words_[1], "matrix");
    require_one_of(words_[2], "coordinate, array");
    dense_ = words_[2] == "array";
    require_one_of(words_[3], dense_ ? "real, double, integer" : "real, double, integer, pattern");
    pattern_ = words_[3] == "pattern";
    require_one_of(words_[4], "general, symmetric, skew-symmetric, hermitian");
    if (words_[4] != "general") symmetry_ = words_[4] == "skew-symmetric" ? symmetry::skew : symmetry::symmetric;
  }

  void read_size() {
    if (!next_record()) file_.fail("truncated: it ends before the line of sizes");
    require_fields(dense_ ? "rows, columns" : "rows, columns, entries");
    rows_ = whole_number(words_[0], "the number of rows", most_rows);
    if (whole_number(words_[1], "the number of columns", most_rows) != rows_) {
      file_.fail_at_line("the matrix is " + std::string(words_[0]) + " x " + std::string(words_[1]) + ", not square");
    }
    declared_ = dense_ ? array_length() : whole_number(words_[2], "the number of entries", most_entries);
    if (declared_ > most_entries) file_.fail_at_line("more than " + std::to_string(most_entries) + " entries");
    // This also ties the memory for the rows to the size of the file.
    if (rows_ > (symmetry_ == symmetry::general ? declared_ : 2 * declared_)) {
      file_.fail_at_line(std::to_string(declared_) + " entries leave some of the " + std::to_string(rows_) +
                         " rows empty, so the matrix is singular");
    }
  }

  [[nodiscard]] std::size_t array_length() const {
    if (symmetry_ == symmetry::general) return rows_ * rows_;
    return rows_ * (symmetry_ == symmetry::skew ? rows_ - 1 : rows_ + 1) / 2;
  }

  void read_array() {
    for (std::size_t column = 0; column < rows_; ++column) {
      const std::size_t first_in_triangle = symmetry_ == symmetry::skew ? column + 1 : column;
      for (std::size_t row = symmetry_ == symmetry::general ? 0 : first_in_triangle; row < rows_; ++row) {
        next_entry("value");
        if (const double value = real_number(words_[0]); value != 0) add(row, column, value);
      }
    }
  }

  void read_coordinates() {
    bool below = false;
    bool above = false;
    while (held_ < declared_) {
      next_entry(pattern_ ? "row, column" : "row, column, value");
      const std::size_t row = whole_number(words_[0], "the row", rows_) - 1;
      const std::size_t column = whole_number(words_[1], "the column", rows_) - 1;
      below = below || row > column;
      above = above || row < column;
      if (below && above && symmetry_ != symmetry::general) {
        file_.fail_at_line("entries on both sides of the diagonal; store one triangle, or declare the matrix general");
      }
      add(row, column, pattern_ ? 1 : real_number(words_[2]));
    }
  }

  void add(std::size_t row, std::size_t column, double value) {
    const entry given{static_cast<std::uint32_t>(row), static_cast<std::uint32_t>(column), value};
    entries_.push_back(given);
    if (symmetry_ != symmetry::general && row != column) {
      entries_.push_back({given.column, given.row, symmetry_ == symmetry::skew ? -value : value});
    }
  }

  /// The next line that holds more than blanks and a comment.
  bool next_record() {
    while (file_.read_line(line_)) {
      words_ = words_of(std::string_view(line_).substr(0, line_.find('%')));
      if (!words_.empty()) return true;
    }
    return false;
  }

  void next_entry(std::string_view fields) {
    if (!next_record()) {
      file_.fail("truncated: it declares " + std::to_string(declared_) + " entries and holds " + std::to_string(held_));
    }
    require_fields(fields);
    ++held_;
  }

  void require_fields(std::string_view names) const {
    if (std::cmp_not_equal(words_.size(), std::ranges::count(names, ',') + 1)) {
      file_.fail_at_line("expected " + std::string(names) + " (with blanks between), and found " + excerpt(line_));
    }
  }

  void require_one_of(std::string_view word, std::string_view choices) const {
    if (std::ranges::count(split(choices, ','), word) == 0) {
      file_.fail_at_line(excerpt(word) + " is not supported here; the choices are " + std::string(choices));
    }
  }

  [[nodiscard]] std::size_t whole_number(std::string_view word, std::string_view what, std::size_t most) const {
    const auto number = to_number<std::size_t>(word);
    if (!number || *number == 0 || *number > most) {
      file_.fail_at_line(std::string(what) + " must be a whole number from 1 to " + std::to_string(most) + ", not " +
                         excerpt(word));
    }
    return *number;
  }

  [[nodiscard]] double real_number(std::string_view word) const {
    std::string text = lower_case(word);
    std::ranges::replace(text, 'd', 'e');  // Fortran's exponent.
    const auto number = to_number<double>(text);
    if (!number || !std::isfinite(*number)) {
      file_.fail_at_line("the value must be a finite number such as -1.5e3, not " + excerpt(word));
    }
    return *number;
  }

  input_file file_;
  std::string line_;
  std::vector<std::string_view> words_;  // Of line_.
  bool dense_ = false;
  bool pattern_ = false;
  symmetry symmetry_ = symmetry::general;
  std::size_t rows_ = 0;
  std::size_t declared_ = 0;
  std::size_t held_ = 0;
  std::vector<entry> entries_;
};

}  // namespace

sparse_matrix read_matrix_market(const std::string& path) { return reader(path).compress(); }

}  // namespace yoke::bench
