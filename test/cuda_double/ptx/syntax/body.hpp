#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "variable.hpp"

namespace cuda_double::ptx {

/// The names that a pair of braces declares.
struct scope {
  std::optional<std::size_t> outer;
  /// `%r<8>` is "%r" with 8, and a single register has 0.
  std::map<std::string_view, std::size_t> registers;
  std::map<std::string_view, variable> variables;
  std::map<std::string_view, std::size_t> labels;  ///< To the index of the line that follows.
  std::map<std::string_view, std::vector<std::string_view>> branch_tables;

  [[nodiscard]] bool has_register(std::string_view name) const;
};

/// Where in the CUDA source an instruction came from. Line 0 without -lineinfo.
struct source_position {
  word file = 0;
  word line = 0;
};

struct instruction_line {
  std::string_view text;
  std::size_t scope = 0;
  source_position position;
};

/// A function's body, cut into declarations and instructions. The first scope is the outermost.
struct function_body {
  explicit function_body(std::string_view text);

  std::vector<scope> scopes;
  std::vector<instruction_line> lines;
};

}  // namespace cuda_double::ptx
