#include <omp.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>

#include "output.hpp"
#include "paced/schedulers.hpp"

namespace yoke::bench {
namespace {

/// The loop runs over chunks, because a chunk is a single sleep.
class with_openmp final : public scheduler {
 public:
  with_openmp(paced_loop& loop, omp_sched_t schedule, std::size_t chunk) : loop_(loop), chunk_(chunk) {
    const auto wanted = static_cast<int>(loop.workers());
    omp_set_dynamic(0);
    omp_set_num_threads(wanted);
    omp_set_schedule(schedule, 1);
    int started = 0;
#pragma omp parallel reduction(+ : started)
    ++started;
    if (started != wanted) {
      throw bad_input("OpenMP gave " + std::to_string(started) + " of " + std::to_string(wanted) +
                      " threads; is OMP_THREAD_LIMIT set?");
    }
  }

  void run_epoch() override {
#pragma omp parallel for schedule(runtime)
    for (std::size_t begin = 0; begin < paced_loop::size; begin += chunk_) {
      loop_.run_chunk(omp_get_thread_num(), begin, std::min(begin + chunk_, paced_loop::size));
    }
  }

 private:
  paced_loop& loop_;
  std::size_t chunk_;
};

}  // namespace

std::unique_ptr<scheduler> make_openmp_static(paced_loop& loop, std::size_t /*chunk*/) {
  return std::make_unique<with_openmp>(loop, omp_sched_static, (paced_loop::size - 1) / loop.workers() + 1);
}

std::unique_ptr<scheduler> make_openmp_dynamic(paced_loop& loop, std::size_t chunk) {
  return std::make_unique<with_openmp>(loop, omp_sched_dynamic, chunk);
}

}  // namespace yoke::bench
