#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "../execution/routine.hpp"

namespace cuda_double::ptx {

/// A register, a number or a symbol.
struct term {
  operand where;
  std::optional<word> value;  ///< If it is constant. A label's is the index of its instruction.
  std::optional<slot> local;  ///< If it is a variable in the frame.
  bool is_clock = false;
};

/// What stands between two commas: `a`, `a|b`, `[a+8]`, `{a, b}` or `(a, b)`.
struct argument {
  std::vector<term> terms;
  word offset = 0;
  bool is_list = false;
};

/// An instruction with its names resolved. A decoder takes the modifiers that it understands, so that any other makes
/// the instruction unsupported and cannot be silently ignored.
class statement {
 public:
  statement(std::string_view opcode, std::vector<std::string_view> modifiers, std::vector<argument> arguments)
      : opcode_(opcode), modifiers_(std::move(modifiers)), left_(modifiers_), arguments_(std::move(arguments)) {}

  [[nodiscard]] std::string_view opcode() const { return opcode_; }
  [[nodiscard]] bool has_float_type() const;
  [[nodiscard]] bool all_taken() const { return left_.empty(); }
  [[noreturn]] void refuse() const;

  [[nodiscard]] bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// Whichever of them is there, or "".
  std::string_view take_any(std::initializer_list<std::string_view> modifiers);
  /// For modifiers that cannot change a result.
  void ignore(std::initializer_list<std::string_view> modifiers);
  void ignore_starting_with(std::string_view prefix);
  /// The first that is left.
  type take_type();
  state_space take_space();

  [[nodiscard]] std::size_t size() const { return arguments_.size(); }
  [[nodiscard]] const argument& at(std::size_t position) const;
  /// An argument that is a single term.
  [[nodiscard]] operand operator[](std::size_t position) const;
  /// The `q` of a first argument `p|q`, or the sink.
  [[nodiscard]] operand second_result() const;

 private:
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::vector<std::string_view> left_;
  std::vector<argument> arguments_;
};

}  // namespace cuda_double::ptx
