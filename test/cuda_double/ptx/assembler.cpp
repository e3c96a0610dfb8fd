#include "assembler.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "execution/grid.hpp"
#include "execution/special_registers.hpp"
#include "execution/warp.hpp"
#include "failure.hpp"
#include "opcodes/opcodes.hpp"

namespace cuda_double::ptx {
namespace {

std::string demangled(std::string_view symbol) {
  const std::string mangled(symbol);
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : mangled;
}

slot append(std::size_t& used_bytes, const variable& declared) {
  const slot placed{align_up(used_bytes, declared.alignment), declared.bytes};
  used_bytes = placed.offset + placed.bytes;
  return placed;
}

class assembler {
 public:
  assembler(program& owner, const function& defined)
      : owner_(owner), body_(*defined.body), made_{.source = &defined, .name = demangled(defined.name)} {
    for (const variable& parameter : defined.parameters) made_.parameters.push_back(declare_parameter(parameter));
    if (defined.result) made_.result = declare_parameter(*defined.result);
  }

  routine assemble() && {
    for (const instruction_line& line : body_.lines) add(line);
    add({.text = "ret"});
    return std::move(made_);
  }

 private:
  slot declare_parameter(const variable& parameter) {
    const bool of_kernel = made_.source->is_kernel;
    const slot placed = append(of_kernel ? made_.parameter_bytes : made_.local_bytes, parameter);
    known_[{0, parameter.name}] = of_kernel ? constant(in_window(window::parameter, placed.offset)) : local(placed);
    return placed;
  }

  void add(const instruction_line& line) {
    instruction next{.source = line};
    scope_ = line.scope;
    try {
      lexer in(line.text);
      if (in.take_if("@")) next.guard = parse_term(in, 0).where;
      statement parsed = parse_statement(in);
      next.execute = decode(parsed);
      if (parsed.opcode() == "activemask") made_.asks_for_active_lanes = true;
    } catch (const failure& lack) {
      next.execute = [lack](warp& /*threads*/, lane_mask /*lanes*/) { throw failure(lack); };
    }
    made_.instructions.push_back(std::move(next));
  }

  statement parse_statement(lexer& in) {
    const std::string_view opcode = in.take();
    std::vector<std::string_view> modifiers;
    while (in.at_directive()) modifiers.push_back(in.take());
    const unsigned float_bits = !modifiers.empty() && modifiers.back() == ".f32" ? 32 : 64;
    std::vector<argument> arguments;
    while (!in.done()) {
      if (!arguments.empty()) in.expect(",");
      arguments.push_back(parse_argument(in, float_bits));
    }
    return {opcode, std::move(modifiers), std::move(arguments)};
  }

  argument parse_argument(lexer& in, unsigned float_bits) {
    if (in.take_if("{")) return parse_list(in, "}", float_bits);
    if (in.take_if("(")) return parse_list(in, ")", float_bits);
    if (const auto* table = branch_table(in.peek())) {
      in.take();
      argument targets{.is_list = true};
      for (const std::string_view label : *table) targets.terms.push_back(resolve(label));
      return targets;
    }
    const bool bracketed = in.take_if("[");
    argument parsed{.terms = {parse_term(in, float_bits)}};
    if (in.take_if("|")) parsed.terms.push_back(parse_term(in, float_bits));
    while (in.take_if("+") || in.peek() == "-") parsed.offset += in.take_number();
    if (bracketed) in.expect("]");
    return parsed;
  }

  argument parse_list(lexer& in, std::string_view closer, unsigned float_bits) {
    argument list{.is_list = true};
    while (!in.take_if(closer)) {
      list.terms.push_back(parse_term(in, float_bits));
      in.take_if(",");
    }
    return list;
  }

  term parse_term(lexer& in, unsigned float_bits) {
    if (in.at_number()) return constant(in.take_number(float_bits));
    const bool negated = in.take_if("!");
    std::string_view name = in.take();
    if (in.at_directive()) name = {name.begin(), in.take().end()};  // As in %tid.x.
    term resolved = resolve(name);
    resolved.where.negated = negated;
    return resolved;
  }

  [[nodiscard]] const std::vector<std::string_view>* branch_table(std::string_view name) const {
    for (std::optional<std::size_t> at = scope_; at; at = body_.scopes[*at].outer) {
      const auto& tables = body_.scopes[*at].branch_tables;
      if (const auto found = tables.find(name); found != tables.end()) return &found->second;
    }
    return nullptr;
  }

  /// A name gets its register or its memory when it is first used, since nvcc declares many that it never uses.
  term resolve(std::string_view name) {
    for (std::optional<std::size_t> at = scope_; at; at = body_.scopes[*at].outer) {
      if (const auto found = known_.find({*at, name}); found != known_.end()) return found->second;
      if (const auto declared = define_in(body_.scopes[*at], name)) return known_[{*at, name}] = *declared;
    }
    return known_[{0, name}] = define_in_module(name);
  }

  std::optional<term> define_in(const scope& names, std::string_view name) {
    if (names.has_register(name)) return term{.where = {.index = made_.registers++}};
    if (const auto label = names.labels.find(name); label != names.labels.end()) return constant(label->second);
    if (const auto found = names.variables.find(name); found != names.variables.end()) return define(found->second);
    return std::nullopt;
  }

  term define_in_module(std::string_view name) {
    const module_source& source = owner_.source();
    if (name == "_") return {.where = sink};
    if (name == "WARP_SZ") return constant(warp_size);
    if (is_clock(name)) return {.where = sink, .is_clock = true};
    if (auto fill = special_register(name)) return on_entry(std::move(fill));
    if (const auto code = source.functions.find(name); code != source.functions.end()) {
      return constant(owner_.address_of(code->second));
    }
    const auto found = source.variables.find(name);
    if (found == source.variables.end()) unsupported("the operand " + std::string(name));
    if (found->second.space == state_space::shared) return define(found->second);
    return on_entry([&declared = found->second](warp& threads, row& addresses) {
      grid& launch = threads.parent_grid();
      addresses.fill(launch.gpu().address_of(launch.code(), declared));
    });
  }

  term define(const variable& declared) {
    if (declared.space == state_space::shared) {
      made_.shared_bytes += declared.bytes;
      return constant(owner_.place_in_shared_memory(declared));
    }
    if (declared.space != state_space::local && declared.space != state_space::parameter) {
      unsupported("global variables inside functions");
    }
    return local(append(made_.local_bytes, declared));
  }

  term local(slot placed) {
    term made = on_entry([placed](warp& threads, row& addresses) {
      addresses.fill(in_window(window::local, threads.frame_offset() + placed.offset));
    });
    made.local = placed;
    return made;
  }

  term on_entry(std::function<void(warp&, row&)> fill) {
    made_.presets.push_back({{.index = made_.registers++}, std::move(fill)});
    return {.where = made_.presets.back().target};
  }

  term constant(word value) {
    const auto [found, is_new] = constants_.emplace(value, static_cast<std::uint32_t>(made_.constants.size()));
    if (is_new) made_.constants.emplace_back().fill(value);
    return {.where = {.index = found->second, .constant = true}, .value = value};
  }

  program& owner_;
  function_body body_;
  routine made_;
  std::size_t scope_ = 0;
  std::map<std::pair<std::size_t, std::string_view>, term> known_;
  std::map<word, std::uint32_t> constants_;
};

}  // namespace

routine assemble(program& owner, const function& defined) {
  if (!defined.body) unsupported("calls of " + demangled(defined.name) + ", which is in another module");
  return assembler(owner, defined).assemble();
}

}  // namespace cuda_double::ptx
