#include "variable.hpp"

#include <algorithm>
#include <string>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

initial_value parse_initial_value(lexer& in, const type& element) {
  initial_value value;
  if (in.at_number()) {
    value.number = in.take_number(element.bits());
    if (!in.take_if("(")) return value;
    const word mask = value.number;
    value = parse_initial_value(in, element);
    value.mask = mask;
    in.expect(")");
    return value;
  }
  const bool generic = in.take_if("generic");
  if (generic) in.expect("(");
  value.symbol = in.take();
  if (generic) in.expect(")");
  if (in.take_if("+")) value.number = in.take_number();
  return value;
}

void parse_initializer(lexer& in, variable& declared) {
  if (!in.take_if("{")) {
    declared.initializer.push_back(parse_initial_value(in, declared.element));
    return;
  }
  do {
    parse_initializer(in, declared);
  } while (in.take_if(","));
  in.expect("}");
}

void parse_qualifiers(lexer& in, variable& declared) {
  std::size_t vector_length = 1;
  bool pointer = false;  // What follows .ptr is about the memory that is pointed at.
  while (in.at_directive()) {
    const std::string_view qualifier = in.take();
    if (const auto element = type::named(qualifier)) {
      declared.element = *element;
    } else if (qualifier == ".align") {
      const std::size_t alignment = in.take_number();
      if (!pointer) declared.alignment = alignment;
    } else if (qualifier == ".attribute") {
      declared.managed = in.take_until(')').find(".managed") != std::string_view::npos;
    } else if (qualifier == ".v2" || qualifier == ".v4") {
      vector_length = qualifier == ".v2" ? 2 : 4;
    } else if (qualifier == ".ptr" || pointer) {
      pointer = true;
    } else {
      unsupported("variables that are " + std::string(qualifier));
    }
  }
  declared.bytes = declared.element.bytes() * vector_length;
  declared.alignment = std::max(declared.alignment, declared.bytes);
}

}  // namespace

std::optional<state_space> state_space_named(std::string_view modifier) {
  if (modifier == ".global") return state_space::global;
  if (modifier == ".const") return state_space::constant;
  if (modifier == ".shared" || modifier == ".shared::cta") return state_space::shared;
  if (modifier == ".local") return state_space::local;
  if (modifier == ".param" || modifier.starts_with(".param::")) return state_space::parameter;
  return std::nullopt;
}

variable parse_variable(lexer& in) {
  const auto space = state_space_named(in.peek());
  if (!space) unsupported("variables in " + std::string(in.peek()));
  in.take();
  variable declared{.space = *space};
  parse_qualifiers(in, declared);
  declared.name = in.take();
  while (in.take_if("[")) {
    declared.bytes *= in.at_number() ? in.take_number() : 0;
    in.expect("]");
  }
  if (in.take_if("=")) parse_initializer(in, declared);
  declared.bytes = std::max(declared.bytes, declared.initializer.size() * declared.element.bytes());
  return declared;
}

}  // namespace cuda_double::ptx
