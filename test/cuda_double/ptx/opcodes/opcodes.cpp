#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

opcode_table all_but_floating_point() {
  opcode_table all;
  for (const auto family : {integer_opcodes, bit_opcodes, comparison_opcodes, conversion_opcodes, data_movement_opcodes,
                            atomic_opcodes, synchronization_opcodes, control_flow_opcodes}) {
    all.merge(family());
  }
  return all;
}

}  // namespace

action decode(statement& parsed) {
  // Never destroyed, since global objects may launch kernels as they go.
  static const auto& floating_point = *new opcode_table(floating_point_opcodes());
  static const auto& others = *new opcode_table(all_but_floating_point());

  const opcode_table& table =
      parsed.has_float_type() && floating_point.contains(parsed.opcode()) ? floating_point : others;
  const auto found = table.find(parsed.opcode());
  if (found == table.end()) parsed.refuse();
  action decoded = found->second(parsed);
  if (!parsed.all_taken()) parsed.refuse();
  return decoded;
}

}  // namespace cuda_double::ptx
