#pragma once

#include <nlohmann/json_fwd.hpp>

#include <iosfwd>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// How every command of yoke-bench reports. main() prints any exception as "yoke-bench: <what>" and exits with 1 for a
// wrong_result, and with 2 for anything else.
namespace yoke::bench {

using json = nlohmann::ordered_json;

/// A computed result differs from its reference.
class wrong_result : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An option or a file cannot be used. The message names it and gives the cause.
class bad_input : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// To standard output. Bytes that are not UTF-8, as in some file names, become U+FFFD.
void print_json(const json& document);

/// Whether a command may replace the file: it holds nothing, or the command's own earlier output.
bool is_empty_or_opens_with(const std::string& file, std::string_view opening);

/// Throws bad_input. A pipe must already have a reader.
std::ofstream open_for_writing(const std::string& file);

/// With `decimals` digits after the point.
std::string fixed(double value, int decimals);

/// Text in columns: the first is aligned left and the others right.
class table {
 public:
  explicit table(std::vector<std::string> headings);

  void add_row(std::vector<std::string> cells);

  friend std::ostream& operator<<(std::ostream& out, const table& text);

 private:
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace yoke::bench
