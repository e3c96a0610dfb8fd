#include <starpu.h>

#include <cstddef>
#include <deque>
#include <memory>
#include <string>

#include "starpu_session.hpp"
#include "streams/paced_work.hpp"

namespace yoke::bench {
namespace {

class with_dmda final : public job_scheduler {
 public:
  with_dmda(std::size_t workers, std::size_t kinds) : session_(workers, "dmda") {
    while (kinds_.size() < kinds) {
      job_kind& added = kinds_.emplace_back();
      added.name = "kind" + std::to_string(kinds_.size());
      added.model.type = STARPU_HISTORY_BASED;
      added.model.symbol = added.name.c_str();
      starpu_codelet_init(&added.codelet);
      added.codelet.cpu_funcs[0] = run_job;
      added.codelet.model = &added.model;
    }
  }

  void submit(paced_job& job) override {
    starpu_task* const made = starpu_task_create();
    made->cl = &kinds_.at(job.kind).codelet;
    made->cl_arg = &job;
    starpu_session::check(starpu_task_submit(made), "starpu_task_submit");
  }

  void wait_for_all() override { starpu_session::check(starpu_task_wait_for_all(), "starpu_task_wait_for_all"); }

 private:
  struct job_kind {
    std::string name;
    starpu_perfmodel model{};
    starpu_codelet codelet{};
  };

  static void run_job(void** /*buffers*/, void* argument) {
    static_cast<paced_job*>(argument)->run(starpu_worker_get_id());
  }

  std::deque<job_kind> kinds_;  // Before the session, whose end reads the models.
  starpu_session session_;
};

}  // namespace

std::unique_ptr<job_scheduler> starpu_jobs(std::size_t workers, std::size_t kinds) {
  return std::make_unique<with_dmda>(workers, kinds);
}

}  // namespace yoke::bench
