#pragma once

#include <yoke/train.hpp>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <fstream>
#include <iostream>
#include <memory>
#include <vector>

#ifdef __CUDACC__
#include <cublas_v2.h>

#include <yoke/cuda.hpp>
#endif

// What the fragments in the docs take for granted. Nothing defines these, since only whole programs are run, and the
// linker drops the rest.
namespace manual {

extern yoke::graph graph;
extern yoke::executor executor;
extern yoke::executor runner;
extern std::vector<yoke::device> devices;
extern yoke::buffer<float> a;
extern yoke::buffer<float> b;
extern std::size_t n;
void transform_rows(yoke::host_chunk, yoke::view<float>);

extern yoke::train::trainer trainer;
extern double learning_rate;

struct measured_step {
  std::vector<double> squared_norms;
  double whole_squared_norm = 0;
  std::vector<double> device_seconds;
  double seconds = 0;
};
measured_step your_step(const std::vector<std::size_t>& parts, double rate);

#ifdef __CUDACC__
extern const float* input;
extern float* output;
extern std::size_t count;
extern cudaStream_t stream;
void produce(float* data, cudaStream_t on);
void consume(const float* data, cudaStream_t on);
std::shared_ptr<cublasContext> open_blas(cudaStream_t stream);
#endif

}  // namespace manual
