// A matrix product split by rows over every GPU, with one cuBLAS handle for each stream. It has no kernel of its own,
// so a host compiler builds it.
#include <yoke/cuda.hpp>

#include <cublas_v2.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <type_traits>

namespace {

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

using blas_handle = std::unique_ptr<std::remove_pointer_t<cublasHandle_t>, decltype(&cublasDestroy)>;

blas_handle open_blas(yoke::cuda_chunk chunk) {
  cublasHandle_t created = nullptr;
  check(cublasCreate(&created));
  blas_handle handle(created, cublasDestroy);
  check(cublasSetStream(handle.get(), chunk.stream()));
  return handle;
}

struct multiply {
  yoke::per_stream<blas_handle> blas{open_blas};

  void operator()(yoke::cuda_chunk chunk, yoke::view<const float> a, yoke::view<const float> b,
                  yoke::view<float> c) const {
    const auto rows = static_cast<int>(chunk.size());
    const auto inner = static_cast<int>(a.columns());
    const auto columns = static_cast<int>(c.columns());
    const float one = 1;
    const float zero = 0;
    // To cuBLAS, which counts by columns, each matrix is its transpose. So this is C' = B' A'.
    check(cublasSgemm(blas(chunk).get(), CUBLAS_OP_N, CUBLAS_OP_N, columns, rows, inner, &one, b.data(), columns,
                      a.data(), inner, &zero, c.data(), columns));
  }
};

}  // namespace

int main() {
  const auto gpus = yoke::cuda_devices();
  if (gpus.empty()) {
    std::cout << "skipped: this example needs a GPU\n";
    return 77;
  }

  const std::size_t rows = 16384;
  const std::size_t inner = 512;
  const std::size_t columns = 256;
  const yoke::buffer<float> a(rows, inner);
  const yoke::buffer<float> b(inner, columns);
  const yoke::buffer<float> c(rows, columns);
  std::ranges::generate(a.write(), [i = std::size_t{0}]() mutable { return static_cast<float>(i++ / inner % 7); });
  std::ranges::generate(b.write(), [i = std::size_t{0}]() mutable { return static_cast<float>(i++ % columns); });

  yoke::graph graph;
  graph.for_chunks("multiply", rows, yoke::read(a), yoke::read(b, yoke::whole), yoke::overwrite(c), multiply{});
  yoke::executor executor(gpus);
  std::cout << executor.run(graph, 10);

  const auto product = c.read();
  for (std::size_t i = 0; i < product.size(); ++i) {
    if (product[i] != static_cast<float>(inner * (i / columns % 7) * (i % columns))) return 1;
  }
  return 0;
}
