#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../syntax/body.hpp"
#include "../syntax/module.hpp"
#include "lanes.hpp"

// A function in the form that is run.
namespace cuda_double::ptx {

class warp;

/// A row of the frame's registers, or of the routine's constants.
struct operand {
  std::uint32_t index = 0;
  bool constant = false;
  bool negated = false;  ///< A predicate written as !p.
};

/// Takes results that nobody wants.
inline constexpr operand sink{.index = 0};
/// The flag that add.cc sets and addc reads.
inline constexpr operand carry_flag{.index = 1};
inline constexpr std::uint32_t reserved_registers = 2;

/// What an instruction does, in the lanes that its guard lets through.
using action = std::function<void(warp&, lane_mask)>;

struct instruction {
  action execute;
  std::optional<operand> guard;
  instruction_line source;
};

/// A register that is filled as the routine is entered: a special register, or an address that is not known before.
struct preset {
  operand target;
  std::function<void(warp&, row&)> fill;
};

/// Bytes in a kernel's parameters or in a frame's local memory.
struct slot {
  std::size_t offset = 0;
  std::size_t bytes = 0;
};

struct routine {
  const function* source = nullptr;
  std::string name;  ///< As in the C++ source.
  std::vector<instruction> instructions;
  std::vector<row> constants;
  std::vector<preset> presets;
  std::uint32_t registers = reserved_registers;
  std::vector<slot> parameters;
  slot result;
  std::size_t parameter_bytes = 0;  ///< A kernel's. A function's parameters are in its local memory.
  std::size_t local_bytes = 0;
  std::size_t shared_bytes = 0;  ///< Of the variables that it names itself.
  /// Programs count on __activemask to give every lane where none has diverged, as it does on hardware.
  bool asks_for_active_lanes = false;
};

}  // namespace cuda_double::ptx
