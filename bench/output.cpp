#include "output.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <utility>

namespace yoke::bench {

void print_json(const json& document) {
  std::cout << document.dump(2, ' ', false, json::error_handler_t::replace) << '\n';
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

table::table(std::vector<std::string> headings) { add_row(std::move(headings)); }

void table::add_row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

std::ostream& operator<<(std::ostream& out, const table& text) {
  std::vector<std::size_t> widths;
  for (const auto& row : text.rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : text.rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      out << (i == 0 ? row[i] + padding : "  " + padding + row[i]);
    }
    out << '\n';
  }
  return out;
}

}  // namespace yoke::bench
