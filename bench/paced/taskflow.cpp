#include <taskflow/taskflow.hpp>
// After the core, which it needs.
#include <taskflow/algorithm/for_each.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>

#include "paced/schedulers.hpp"

namespace yoke::bench {
namespace {

class with_taskflow final : public scheduler {
 public:
  with_taskflow(paced_loop& loop, std::size_t chunk) : runner_(loop.workers()) {
    const auto body = [this, &loop, chunk](std::size_t begin) {
      loop.run_chunk(runner_.this_worker_id(), begin, std::min(begin + chunk, paced_loop::size));
    };
    tasks_.for_each_index(std::size_t{0}, paced_loop::size, chunk, body, tf::DynamicPartitioner<>(1));
  }

  void run_epoch() override { runner_.run(tasks_).get(); }

 private:
  tf::Taskflow tasks_;
  tf::Executor runner_;
};

}  // namespace

std::unique_ptr<scheduler> make_taskflow_dynamic(paced_loop& loop, std::size_t chunk) {
  return std::make_unique<with_taskflow>(loop, chunk);
}

}  // namespace yoke::bench
