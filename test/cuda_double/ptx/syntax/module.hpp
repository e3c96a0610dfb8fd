#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "lexer.hpp"
#include "variable.hpp"

namespace cuda_double::ptx {

struct function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<variable> parameters;
  std::optional<variable> result;
  std::optional<std::size_t> most_threads;  ///< From __launch_bounds__.
  std::optional<std::string_view> body;     ///< Unparsed, since a program runs few of its functions.
};

/// The declarations of one PTX text, which must outlive it.
struct module_source {
  explicit module_source(std::string_view text);

  int architecture = 0;  ///< 75 for sm_75.
  std::map<std::string_view, function> functions;
  std::map<std::string_view, variable> variables;
  std::map<word, std::string_view> files;  ///< What .loc refers to.
};

}  // namespace cuda_double::ptx
