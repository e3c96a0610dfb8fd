add_executable(test-bench test_dag.cpp test_overhead.cpp test_placement.cpp test_readers.cpp test_sparse.cpp
                          test_support.cpp test_tools.cpp)
target_include_directories(test-bench PRIVATE ..)
target_link_libraries(test-bench PRIVATE yoke_runtime yoke_bench_support yoke_doctest_main ZLIB::ZLIB yoke_warnings)
target_compile_options(test-bench PRIVATE -O0)
add_test(NAME bench.units COMMAND test-bench)
set_tests_properties(bench.units PROPERTIES LABELS bench)

# yoke_add_command_test(<name> [PROGRAM <target>] RUN <argument>... [STATUS <code>] [FIELD <key>...] EXPECT <pattern>)
function(yoke_add_command_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "PROGRAM;STATUS;EXPECT" "RUN;FIELD")
  if(NOT test_PROGRAM)
    set(test_PROGRAM yoke-bench)
  endif()
  if(NOT test_STATUS)
    set(test_STATUS 0)
  endif()
  add_test(NAME bench.${name}
           COMMAND "${CMAKE_COMMAND}" "-DCOMMAND=$<TARGET_FILE:${test_PROGRAM}>;${test_RUN}" -DSTATUS=${test_STATUS}
                   "-DFIELD=${test_FIELD}" "-DEXPECT=${test_EXPECT}" -P "${CMAKE_CURRENT_SOURCE_DIR}/run_command.cmake")
  set_tests_properties(bench.${name} PROPERTIES LABELS bench TIMEOUT 300)
endfunction()

# A workload that differs from its serial version exits with 1. The default devices include any GPUs.
set(mixed --devices cpu:2,emulated,emulated:slowdown=3:memory=16MiB)
set(workloads kmeans heat nbody mandelbrot monte-carlo cg)
set(sizes 3001 301 701 151 300007 151)
foreach(workload size IN ZIP_LISTS workloads sizes)
  set(run ${workload} --size ${size} --epochs 4 --repetitions 1)
  yoke_add_command_test(${workload}.default RUN ${run} EXPECT "equals the serial result")
  yoke_add_command_test(${workload}.mixed RUN ${run} ${mixed} --json FIELD measured_on EXPECT "^CPU \\+ emulated$")
endforeach()

# The serial versions share some code with the graphs, so these tie them to facts from outside.
yoke_add_command_test(monte-carlo.finds_pi RUN monte-carlo --size 1000000 --epochs 4 EXPECT "pi is about 3\\.14")
yoke_add_command_test(cg.converges RUN cg --size 12 --epochs 100 ${mixed} EXPECT "\\|b\\| is [0-9.]+e-1[2-9]")
# The set's area is 1.507, in a picture of area 9. Some points near it escape too late to be counted out.
yoke_add_command_test(mandelbrot.finds_the_area RUN mandelbrot --size 300 --epochs 1 EXPECT " 15[0-9][0-9][0-9] pixels")

foreach(policy even static:3,1,1 dynamic:16 guided:3,1,1 stealing)
  string(REGEX REPLACE ":.*" "" name ${policy})
  yoke_add_command_test(policy.${name} RUN heat --size 200 --epochs 2 ${mixed} --policy ${policy} EXPECT "${policy}, first")
endforeach()
yoke_add_command_test(policy.weights_are_used RUN mandelbrot --size 256 --epochs 1 --devices emulated,emulated
                      --policy static:3,1 --json FIELD devices 0 share EXPECT "^0\\.75")

set(odd_name "${CMAKE_CURRENT_BINARY_DIR}/a \"quoted\" <matrix> é.mtx")
file(WRITE "${odd_name}" "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 2 4\n3 3 4\n3 1 -1\n")
yoke_add_command_test(cg.file RUN cg "${odd_name}" ${mixed} --json FIELD input EXPECT "a \"quoted\" <matrix> é.mtx$")
find_file(YOKE_FASHION_MNIST t10k-images-idx3-ubyte.gz PATHS /usr/share/datasets/fashion-mnist)
if(YOKE_FASHION_MNIST)
  yoke_add_command_test(kmeans.file RUN kmeans "${YOKE_FASHION_MNIST}" --epochs 2 ${mixed} EXPECT "10000 images of 784")
endif()

yoke_add_command_test(demo RUN demo --size 2000 --epochs 3 EXPECT "\n3  .*Both equal the serial result")
yoke_add_command_test(demo.json RUN demo --size 2000 --epochs 3 --devices emulated,emulated --json
                      FIELD even epochs 2 devices 1 share EXPECT "^0\\.(49|5)")
if(NOT YOKE_QUICK)
  yoke_add_command_test(demo.alone PROGRAM yoke-bench-demo RUN demo --size 2000 --epochs 3
                        EXPECT "\n3  .*Both equal the serial result")
  yoke_add_command_test(demo.alone.refuses PROGRAM yoke-bench-demo RUN demo "${odd_name}" STATUS 2
                        EXPECT "\\.mtx: not an IDX file")
  set_property(TEST bench.demo.alone bench.demo.alone.refuses APPEND PROPERTY LABELS slow)
endif()
yoke_add_command_test(replay RUN replay --steps-us 200 --sides 32 --milliseconds 15 --repetitions 2 EXPECT "sweeps of 200.0 us +[0-9]")
yoke_add_command_test(cpu RUN cpu --elements 100003 --side 64 --repetitions 2 --json FIELD loops 0 bytes_copied EXPECT "^0$")
yoke_add_command_test(algorithms RUN algorithms --elements 100003 --keys 20011 --repetitions 2 --json
                      FIELD algorithms 8 against EXPECT "^parallel_sort$")
# Every scheduler must run each index once in each epoch.
yoke_add_command_test(paced RUN paced --speeds 1,5,2 --work-ms 10 --epochs 3 --chunks 1000 --json
                      FIELD schedulers 1 moved EXPECT "^0\\.0$")

# Every scheduler must keep the frames in order, and run each job once.
yoke_add_command_test(streams RUN streams --stages-ms 1,2,1 --jobs-ms 1,2 --frames 30 --jobs 30 --json
                      FIELD schedulers 0 latency_ratio EXPECT "^[0-9]")

# The command fails if a run is faster than its kernels allow.
yoke_add_command_test(workloads RUN workloads EXPECT "22 of 22 keep up with both")
# Virtual time is exact, so this count moves only when the scheduler does. docs/figures.md has a larger batch.
yoke_add_command_test(workloads.random RUN workloads --random 20 --json FIELD summary keep_up_with_both EXPECT "^(1[6-9]|20)$")
set_property(TEST bench.workloads.random APPEND PROPERTY LABELS slow)
yoke_add_command_test(workloads.refuses RUN workloads --only nonesuch STATUS 2 EXPECT "no case has \"nonesuch\"")

set(chain "${CMAKE_CURRENT_SOURCE_DIR}/graphs/chain.json")
set(fork_join "${CMAKE_CURRENT_SOURCE_DIR}/graphs/fork-join.json")
# At speed 2, the fork, the long branch and the join take 6 s, and 3 us each. The short branch fits beside them.
yoke_add_command_test(dag RUN dag --speeds 2,1 "${fork_join}" "${chain}" EXPECT "^Simulated.*fork and join +4 +6000\\.009 ")
# Nothing beats HEFT on a chain, so a ratio over 1 would show that an empty output had lost its dependency.
yoke_add_command_test(dag.chain RUN dag "${chain}" --speeds 1,1 --json FIELD mean_ratio EXPECT "^0\\.9999")
# Every task must run once in each epoch, and after those that it reads.
yoke_add_command_test(dag.threads RUN dag "${fork_join}" --threads --heft-ms 5 --affinity 2 EXPECT "^CPU.* 10\nfork")
yoke_add_command_test(dag.refuses RUN dag "${chain}" "${odd_name}" STATUS 2 EXPECT "\\.mtx: is not valid JSON")

# Both commands check every result, and exit with 1 for a wrong one.
set(overhead overhead --side 9 --runs 2 --elements 101 --epochs 5 --repetitions 2)
yoke_add_command_test(overhead RUN ${overhead} EXPECT "81 empty tasks.*yoke, unfused.*wavefront.*parallel_for, static")
yoke_add_command_test(overhead.json RUN ${overhead} --json FIELD loops 2 ratio_to_parallel_for EXPECT "^1\\.0$")
yoke_add_command_test(scale RUN scale --small 1000 --large 3000 --repetitions 1 EXPECT "chain, 3000.*inferred, large / small")

yoke_add_command_test(devices RUN devices --mib 1 --repetitions 1 EXPECT "cpu x[0-9]+ +CPU +the host's +yes")
set(linked devices --devices cpu,emulated:link=4,emulated:memory=1MiB,emulated:memory=1kB --mib 1)
yoke_add_command_test(devices.links RUN ${linked} EXPECT "2. emulated 1/1  through the host +0\\.5 .*too little free")
yoke_add_command_test(devices.json RUN ${linked} --json FIELD links 2 bytes EXPECT "^524288$")
yoke_add_command_test(devices.from_environment RUN devices --mib 1 --json FIELD measured_on EXPECT "^emulated$")
set_tests_properties(bench.devices.from_environment PROPERTIES ENVIRONMENT YOKE_DEVICES=emulated)
if(TARGET yoke_cuda_double AND NOT YOKE_QUICK)
  yoke_add_double_program(yoke-double-devices-test test_gpu_survey.cpp)
  target_link_libraries(yoke-double-devices-test PRIVATE yoke_bench_support yoke_doctest_main)
  target_compile_options(yoke-double-devices-test PRIVATE -O0)
  yoke_add_double_test(devices yoke-double-devices-test)
  set_property(TEST cuda-double.devices APPEND PROPERTY LABELS slow)
endif()

function(yoke_add_script_test name python)
  add_test(NAME bench.${name} COMMAND "${python}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py")
  set_tests_properties(bench.${name} PROPERTIES LABELS bench TIMEOUT 300 ENVIRONMENT "YOKE_BENCH=$<TARGET_FILE:yoke-bench>")
endfunction()

function(yoke_has_selenium result python)
  execute_process(COMMAND "${python}" -c "import selenium" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_package(Python3 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  yoke_add_script_test(report "${Python3_EXECUTABLE}")
endif()
if(Python3_FOUND AND TARGET yoke_cuda_double)
  yoke_relink_on_stand_in(yoke-bench)
  target_link_libraries(yoke_bench_gpu PRIVATE yoke_stand_in_code)
  yoke_add_double_test(workloads "${Python3_EXECUTABLE}" -B "${CMAKE_CURRENT_SOURCE_DIR}/test_on_stand_in.py")
  set_tests_properties(cuda-double.workloads PROPERTIES ENVIRONMENT
                       "YOKE_BENCH=$<TARGET_FILE:yoke-bench-on-stand-in>;YOKE_FASHION_MNIST=${YOKE_FASHION_MNIST}")
endif()
find_program(YOKE_CHROMEDRIVER chromedriver)
find_program(YOKE_SELENIUM_PYTHON python3 VALIDATOR yoke_has_selenium)
if(YOKE_CHROMEDRIVER AND YOKE_SELENIUM_PYTHON)
  yoke_add_script_test(browser "${YOKE_SELENIUM_PYTHON}")
  set_property(TEST bench.browser APPEND PROPERTY LABELS slow)
  set_property(TEST bench.browser APPEND PROPERTY ENVIRONMENT "YOKE_CHROMEDRIVER=${YOKE_CHROMEDRIVER}")
else()
  message(STATUS "yoke: Selenium or chromedriver is not installed, so the report is not tested in a browser")
endif()

yoke_add_command_test(help RUN --help EXPECT "paced.*monte-carlo|monte-carlo.*paced")
yoke_add_command_test(refuses.command RUN nonesuch STATUS 2 EXPECT "nonesuch")
yoke_add_command_test(refuses.file RUN kmeans "${odd_name}" STATUS 2 EXPECT "\\.mtx: not an IDX file")
yoke_add_command_test(refuses.gpu RUN heat --devices gpu:99 STATUS 2 EXPECT "no usable GPU|no gpu:99")
yoke_add_command_test(refuses.device RUN heat --devices cpu,tpu STATUS 2 EXPECT "--devices \"tpu\": expected cpu")
yoke_add_command_test(refuses.size RUN heat --size -5 STATUS 2 EXPECT "--size: \"-5\" is not a whole number")
yoke_add_command_test(refuses.speed RUN paced --speeds 2,nan STATUS 2 EXPECT "--speeds: \"nan\" is not a number")
yoke_add_command_test(refuses.weights RUN heat --devices cpu --policy static:1,2 STATUS 2 EXPECT "2 weights for 1")

if(TARGET yoke_fashion)
  yoke_add_command_test(train.refuses.folder RUN train "${CMAKE_CURRENT_SOURCE_DIR}" STATUS 2 EXPECT "has no train-images")
  if(YOKE_FASHION_MNIST)
    set(brief train --hidden 16 --passes 1 --seeds 1 --devices emulated,emulated:slowdown=2)
    yoke_add_command_test(train RUN ${brief} --json FIELD accuracy EXPECT "^0\\.(7[5-9]|8)")
    yoke_add_command_test(train.compare RUN ${brief} --target 0.7 --compare --batches 128,256 --rates 0,0.002 --ablation
                          EXPECT "\neven split +[0-9]+ +0\\.002 [^\n]*\n+ablation.*everything, stragglers.*\nproportional split .*\nfastest device alone .*speedup: [0-9]")
    set_property(TEST bench.train.compare APPEND PROPERTY LABELS slow)
  endif()
endif()
