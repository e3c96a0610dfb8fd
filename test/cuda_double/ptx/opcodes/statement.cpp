#include "statement.hpp"

#include <algorithm>
#include <string>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

/// Removes the first modifier that `parse` understands.
template <class Parse>
auto take_first(std::vector<std::string_view>& modifiers, Parse parse) -> decltype(parse("")) {
  for (auto at = modifiers.begin(); at != modifiers.end(); ++at) {
    if (const auto parsed = parse(*at)) {
      modifiers.erase(at);
      return parsed;
    }
  }
  return std::nullopt;
}

}  // namespace

bool statement::has_float_type() const {
  return std::ranges::any_of(modifiers_, [](auto name) { return type::named(name).value_or(type{}).is_float(); });
}

void statement::refuse() const {
  std::string name(opcode_);
  for (const std::string_view modifier : modifiers_) name += modifier;
  unsupported("the instruction " + name);
}

bool statement::has(std::string_view modifier) const { return std::ranges::count(left_, modifier) > 0; }

bool statement::take(std::string_view modifier) { return std::erase(left_, modifier) > 0; }

std::string_view statement::take_any(std::initializer_list<std::string_view> modifiers) {
  const auto* const found = std::ranges::find_if(modifiers, [&](auto modifier) { return take(modifier); });
  return found == modifiers.end() ? "" : *found;
}

void statement::ignore(std::initializer_list<std::string_view> modifiers) {
  for (const std::string_view modifier : modifiers) take(modifier);
}

void statement::ignore_starting_with(std::string_view prefix) {
  std::erase_if(left_, [&](std::string_view modifier) { return modifier.starts_with(prefix); });
}

type statement::take_type() {
  const auto found = take_first(left_, type::named);
  if (!found) refuse();
  return *found;
}

state_space statement::take_space() { return take_first(left_, state_space_named).value_or(state_space::generic); }

const argument& statement::at(std::size_t position) const {
  if (position >= size()) refuse();
  return arguments_[position];
}

operand statement::operator[](std::size_t position) const {
  const argument& wanted = at(position);
  if (wanted.is_list || wanted.offset != 0 || wanted.terms.front().is_clock) refuse();
  return wanted.terms.front().where;
}

operand statement::second_result() const { return at(0).terms.size() == 2 ? at(0).terms.back().where : sink; }

}  // namespace cuda_double::ptx
