# cmake -DCASE=<name> -DCOMPILE=<nvcc and its options> -P expect_rejection.cmake
# Passes when nvcc refuses that case of rejected.cu for calling host code from a GPU.

execute_process(COMMAND ${COMPILE} -DCASE_${CASE} -ptx "${CMAKE_CURRENT_LIST_DIR}/rejected.cu" -o rejected_${CASE}.ptx
                RESULT_VARIABLE status OUTPUT_VARIABLE output ERROR_VARIABLE output)
if(status EQUAL 0)
  message(FATAL_ERROR "nvcc accepted it:\n${output}")
elseif(NOT output MATCHES "error: calling a (constexpr )?__host__ function")
  message(FATAL_ERROR "nvcc refused it for another reason:\n${output}")
endif()
