option(YOKE_FUZZ "Build yoke-fuzz, which needs clang and its libFuzzer" OFF)
if(NOT YOKE_FUZZ)
  # Never built. It gives the lint a command for the file.
  add_library(yoke_fuzz_source OBJECT EXCLUDE_FROM_ALL fuzz.cpp)
  target_compile_definitions(yoke_fuzz_source PRIVATE YOKE_SEPARATE_RUNTIME)
  target_link_libraries(yoke_fuzz_source PRIVATE yoke_bench_readers yoke_warnings)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR YOKE_HAS_CUDA)
  message(FATAL_ERROR "YOKE_FUZZ needs clang as the compiler, and -DYOKE_CUDA=OFF")
endif()

# The readers are built once, for the fuzzer and for yoke-bench, which therefore gets the sanitizers' libraries too.
add_executable(yoke-fuzz fuzz.cpp)
foreach(target yoke-fuzz yoke_bench_input yoke_bench_readers)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
endforeach()
target_link_options(yoke_bench_input INTERFACE -fsanitize=address,undefined)
target_compile_definitions(yoke-fuzz PRIVATE YOKE_SEPARATE_RUNTIME)
target_link_options(yoke-fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(yoke-fuzz PRIVATE yoke_bench_readers yoke_warnings)

# The other tests' samples are seeds too.
set(seeds "${CMAKE_CURRENT_BINARY_DIR}/seeds")
file(GLOB samples seeds/* ../bench/graphs/* ../bench/traces/* ../core/samples/profile-* ../train/samples/*)
file(COPY ${samples} ../scenarios/affinity.json ../scenarios/co-tenant.json ../scenarios/irregular.json
          ../scenarios/stencil.json words.dict DESTINATION "${seeds}")

# New finds go to the first folder, so each run starts it afresh.
set(found "${CMAKE_CURRENT_BINARY_DIR}/found")
add_test(NAME fuzz.readers
         COMMAND sh -c [[rm -rf "$1" && mkdir "$1" && exec "$0" "$@"]] $<TARGET_FILE:yoke-fuzz> "${found}" "${seeds}"
                 "-dict=${seeds}/words.dict" -seed=1 -runs=4000 -max_len=4096 -mutate_depth=1 -malloc_limit_mb=32
                 -timeout=30 -reload=0)
set_tests_properties(fuzz.readers PROPERTIES LABELS fuzz TIMEOUT 300)
