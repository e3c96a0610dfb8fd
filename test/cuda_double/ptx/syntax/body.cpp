#include "body.hpp"

#include <charconv>
#include <utility>

#include "lexer.hpp"

namespace cuda_double::ptx {
namespace {

void declare_registers(lexer in, scope& into) {
  while (in.at_directive()) in.take();  // Every register is a word, whatever its type.
  do {
    std::size_t& count = into.registers[in.take()];
    if (!in.take_if("<")) continue;
    count = in.take_number();
    in.expect(">");
  } while (in.take_if(","));
}

bool at_label(lexer ahead) {
  ahead.take();
  return ahead.peek() == ":";
}

void declare_label(lexer& in, scope& into, std::size_t next_line) {
  const std::string_view label = in.take();
  in.expect(":");
  into.labels[label] = next_line;
  if (!in.take_if(".branchtargets")) return;
  do {
    into.branch_tables[label].push_back(in.take());
  } while (in.take_if(","));
}

}  // namespace

bool scope::has_register(std::string_view name) const {
  if (const auto single = registers.find(name); single != registers.end() && single->second == 0) return true;
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const auto family = registers.find(name.substr(0, digits));
  if (family == registers.end() || digits == name.size()) return false;
  std::size_t number = 0;
  std::from_chars(name.begin() + digits, name.end(), number);
  return number < family->second;
}

function_body::function_body(std::string_view text) : scopes(1) {
  std::size_t current = 0;
  source_position position;
  for (lexer in(text); !in.done();) {
    if (in.take_if(";")) continue;
    if (in.take_if("{")) {
      scopes.push_back({.outer = current});
      current = scopes.size() - 1;
    } else if (in.take_if("}")) {
      current = *scopes[current].outer;
    } else if (in.take_if(".loc")) {
      lexer fields(in.take_until('\n'));
      position.file = fields.take_number();
      position.line = fields.take_number();
    } else if (in.take_if(".reg")) {
      declare_registers(lexer(in.take_until(';')), scopes[current]);
    } else if (state_space_named(in.peek())) {
      variable declared = parse_variable(in);
      scopes[current].variables[declared.name] = std::move(declared);
    } else if (in.at_directive()) {  // .pragma, .callprototype and the like do not bear on the result.
      in.take_until(';');
    } else if (at_label(in)) {
      declare_label(in, scopes[current], lines.size());
    } else {
      lines.push_back({in.take_until(';'), current, position});
    }
  }
}

}  // namespace cuda_double::ptx
