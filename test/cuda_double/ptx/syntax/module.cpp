#include "module.hpp"

#include <charconv>
#include <string>
#include <utility>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

std::vector<variable> parse_parameters(lexer& in) {
  std::vector<variable> parameters;
  if (!in.take_if("(")) return parameters;
  while (!in.take_if(")")) {
    parameters.push_back(parse_variable(in));
    in.take_if(",");
  }
  return parameters;
}

function parse_function(lexer& in) {
  function parsed{.is_kernel = in.take() == ".entry"};
  if (auto results = parse_parameters(in); !results.empty()) parsed.result = std::move(results.front());
  parsed.name = in.take();
  parsed.parameters = parse_parameters(in);
  while (in.peek() != "{" && in.peek() != ";") {
    const std::string_view directive = in.take();
    if (directive == ".pragma") in.take_until(';');
    if (directive != ".maxntid" && directive != ".reqntid") continue;  // The others are hints for ptxas.
    parsed.most_threads = in.take_number();
    while (in.take_if(",")) *parsed.most_threads *= in.take_number();
  }
  if (!in.take_if(";")) parsed.body = in.take_block();
  return parsed;
}

int parse_architecture(std::string_view target) {
  target.remove_prefix(std::string_view("sm_").size());
  int architecture = 0;
  std::from_chars(target.begin(), target.end(), architecture);
  return architecture;
}

}  // namespace

module_source::module_source(std::string_view text) {
  lexer in(text);
  while (!in.done()) {
    const std::string_view directive = in.peek();
    if (directive == ".entry" || directive == ".func") {
      function parsed = parse_function(in);
      if (function& known = functions[parsed.name]; !known.body) known = std::move(parsed);
    } else if (state_space_named(directive)) {
      variable parsed = parse_variable(in);
      in.expect(";");
      variables[parsed.name] = std::move(parsed);
    } else if (in.take_if(".target")) {
      architecture = parse_architecture(in.take_until('\n'));
    } else if (in.take_if(".file")) {
      const word number = in.take_number();
      const std::string_view quoted = lexer(in.take_until('\n')).peek();
      files[number] = quoted.substr(1, quoted.size() - 2);
    } else if (in.take_if(".section")) {
      in.take();
      in.take_block();
    } else if (directive == ".version" || directive == ".address_size" || directive == ".pragma") {
      in.take_until('\n');
    } else if (directive == ".visible" || directive == ".extern" || directive == ".weak" || directive == ".common") {
      in.take();
    } else {
      unsupported("the directive " + std::string(directive));
    }
  }
}

}  // namespace cuda_double::ptx
