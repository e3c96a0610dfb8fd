add_library(yoke_bench_gpu STATIC gpu_command.cpp measurements.cu by_hand.cu host_costs.cu)
target_include_directories(yoke_bench_gpu PUBLIC .)
target_link_libraries(yoke_bench_gpu PUBLIC CLI11::CLI11 PRIVATE yoke::cuda yoke_runtime yoke_bench_support yoke_warnings)
