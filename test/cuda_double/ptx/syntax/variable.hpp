#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "lexer.hpp"
#include "type.hpp"

namespace cuda_double::ptx {

enum class state_space : std::uint8_t { generic, global, constant, shared, local, parameter };

std::optional<state_space> state_space_named(std::string_view modifier);

/// One element of an initializer: a number, or the address of a symbol plus a number.
struct initial_value {
  std::string_view symbol;
  word number = 0;
  /// For an address that lies unaligned in an array of bytes, which of its bits this element takes.
  word mask = ~word{0};
};

struct variable {
  std::string_view name;
  state_space space = state_space::global;
  type element;
  std::size_t bytes = 0;  ///< 0 for dynamic shared memory.
  std::size_t alignment = 1;
  bool managed = false;
  std::vector<initial_value> initializer;  ///< The elements beyond it are zero.
};

/// Reads a declaration, from its state space to just before the comma, bracket or semicolon that ends it.
variable parse_variable(lexer& in);

}  // namespace cuda_double::ptx
