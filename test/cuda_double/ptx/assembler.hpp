#pragma once

#include "execution/routine.hpp"
#include "program.hpp"

namespace cuda_double::ptx {

/// Resolves a function's names and decodes its instructions. One that is not understood fails when it is reached.
routine assemble(program& owner, const function& defined);

}  // namespace cuda_double::ptx
