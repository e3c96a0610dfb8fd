#pragma once

#include <map>
#include <string_view>

#include "statement.hpp"

// The instruction set, by the chapters of NVIDIA's "Parallel Thread Execution ISA". To add an instruction, write its
// decoder in the file of its family and list it in that file's table.
namespace cuda_double::ptx {

/// Throws if the instruction, or one of its modifiers, is not supported.
action decode(statement& parsed);

using opcode_table = std::map<std::string_view, action (*)(statement&)>;

opcode_table integer_opcodes();
opcode_table floating_point_opcodes();
opcode_table bit_opcodes();
opcode_table comparison_opcodes();
opcode_table conversion_opcodes();
opcode_table data_movement_opcodes();
opcode_table atomic_opcodes();
opcode_table synchronization_opcodes();
opcode_table control_flow_opcodes();

}  // namespace cuda_double::ptx
