# The interpreter that runs kernels for the stand-in. It needs nothing of CUDA's or of yoke's.
add_library(yoke_ptx STATIC
  assembler.cpp program.cpp
  syntax/body.cpp syntax/fatbin.cpp syntax/lexer.cpp syntax/module.cpp syntax/type.cpp syntax/variable.cpp
  execution/block.cpp execution/footprint.cpp execution/global_writes.cpp execution/grid.cpp execution/memory.cpp
  execution/shared_memory.cpp execution/special_registers.cpp execution/warp.cpp
  opcodes/atomics.cpp opcodes/bits.cpp opcodes/comparison.cpp opcodes/control_flow.cpp opcodes/conversion.cpp
  opcodes/data_movement.cpp opcodes/float_format.cpp opcodes/floating_point.cpp opcodes/integer.cpp opcodes/opcodes.cpp
  opcodes/statement.cpp opcodes/synchronization.cpp opcodes/system_calls.cpp)
target_compile_features(yoke_ptx PUBLIC cxx_std_20)
target_link_libraries(yoke_ptx PRIVATE yoke_warnings)
# Tests wait for it, so it is optimised in every build. It must round exactly where a kernel does.
target_compile_options(yoke_ptx PRIVATE -O2 -fno-sanitize=all -ffp-contract=off -frounding-math)
set_target_properties(yoke_ptx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 POSITION_INDEPENDENT_CODE ON)
