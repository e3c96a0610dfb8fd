#include "output.hpp"

#include <yoke/detail/util/printable.hpp>

#include <fcntl.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <system_error>
#include <utility>

namespace yoke::bench {
namespace {

/// Of UTF-8.
std::size_t count_letters(const std::string& text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80U; }));
}

}  // namespace

void print_json(const json& document) {
  std::cout << document.dump(2, ' ', false, json::error_handler_t::replace) << '\n';
}

bool is_empty_or_opens_with(const std::string& file, std::string_view opening) {
  std::ifstream in(file, std::ios::binary);
  std::string start(opening.size(), '\0');
  in.read(start.data(), static_cast<std::streamsize>(start.size()));
  return in.is_open() && (in.gcount() == 0 || start == opening);
}

std::ofstream open_for_writing(const std::string& file) {
  // A pipe that nobody reads fails this, where the stream would wait. It stays open until then, or a reader would
  // leave.
  const int trial = ::open(file.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC);
  if (trial < 0 && errno == ENXIO) throw bad_input(file + ": cannot be written: nothing reads from it");
  std::ofstream out(file, std::ios::binary);
  const int cause = errno;
  if (trial >= 0) ::close(trial);
  if (!out) throw bad_input(file + ": cannot be written: " + std::generic_category().message(cause));
  return out;
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

table::table(std::vector<std::string> headings) { add_row(std::move(headings)); }

void table::add_row(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = detail::printable(cell);
  rows_.push_back(std::move(cells));
}

std::ostream& operator<<(std::ostream& out, const table& text) {
  std::vector<std::size_t> widths;
  for (const auto& row : text.rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], count_letters(row[i]));
  }
  for (const auto& row : text.rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - count_letters(row[i]), ' ');
      out << (i == 0 ? row[i] + padding : "  " + padding + row[i]);
    }
    out << '\n';
  }
  return out;
}

}  // namespace yoke::bench
