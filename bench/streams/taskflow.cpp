#include <taskflow/taskflow.hpp>
// It needs the one above first.
#include <taskflow/algorithm/pipeline.hpp>

#include <cstddef>
#include <vector>

#include "streams/paced_work.hpp"

namespace yoke::bench {

void taskflow_pipeline(paced_pipeline& work) {
  tf::Executor runner(work.speeds.size());
  const auto body = [&](tf::Pipeflow& flow) {
    if (flow.token() == work.frames) {
      flow.stop();
    } else {
      work.run_stage(flow.pipe(), flow.token(), runner.this_worker_id());
    }
  };
  std::vector<tf::Pipe<>> pipes(work.stages.size(), tf::Pipe<>(tf::PipeType::SERIAL, body));
  tf::ScalablePipeline pipeline(work.in_flight, pipes.begin(), pipes.end());
  tf::Taskflow tasks;
  tasks.composed_of(pipeline);
  runner.run(tasks).get();
}

}  // namespace yoke::bench
