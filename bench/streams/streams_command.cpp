#include "streams/streams_command.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>

#include "deadline.hpp"
#include "names_of.hpp"
#include "output.hpp"
#include "streams/paced_work.hpp"

namespace yoke::bench {
namespace {

struct contender {
  std::string name;
  std::string title;
  pipeline_runner* pipeline = nullptr;
  job_scheduler_factory* jobs = nullptr;
  bool needs_calibration = false;
};

std::vector<contender> contenders() {
  return {
      {"yoke", "yoke, from a cold start", yoke_pipeline, yoke_jobs},
      {"tbb", "oneTBB parallel_pipeline", tbb_pipeline},
#ifdef YOKE_BENCH_TASKFLOW
      {"taskflow", "Taskflow pipeline", taskflow_pipeline},
#endif
#ifdef YOKE_BENCH_STARPU
      {"starpu-dmda", "StarPU dmda, after an untimed burst", nullptr, starpu_jobs, true},
#endif
  };
}

double sum(const std::vector<double>& values) { return std::reduce(values.begin(), values.end()); }

/// The ideal time over the time taken.
double pipeline_efficiency(pipeline_runner* run, const streams_options& options) {
  std::vector<double> stages = options.stages_ms;
  for (double& each : stages) each /= 1e3;
  paced_pipeline work(options.speeds, stages, options.frames, options.in_flight);
  const double start = seconds_now();
  run(work);
  const double seconds = seconds_now() - start;
  work.check();
  return work.ideal_seconds() / seconds;
}

/// Of random kinds, all there at once or as a Poisson process.
std::vector<paced_job> draw_jobs(const streams_options& options, bool at_once) {
  std::mt19937 random(options.seed);  // The standard distributions differ between libraries.
  const double mean_length = sum(options.jobs_ms) / 1e3 / static_cast<double>(options.jobs_ms.size());
  const double mean_gap = at_once ? 0 : mean_length / sum(options.speeds) / options.load;
  std::vector<paced_job> jobs;
  for (double arrival = 0; jobs.size() < options.jobs;) {
    const std::size_t kind = random() % options.jobs_ms.size();
    jobs.push_back({kind, options.jobs_ms[kind] / 1e3, arrival, &options.speeds});
    arrival -= mean_gap * std::log((static_cast<double>(random()) + 1) / 0x1p32);
  }
  return jobs;
}

/// Leaves their ends counted from the start.
std::vector<paced_job> run_jobs(job_scheduler& scheduler, std::vector<paced_job> jobs) {
  const double start = seconds_now();
  for (paced_job& job : jobs) {
    if (const double early = start + job.arrival - seconds_now(); early > 0) deadline(early).sleep();
    scheduler.submit(job);
  }
  scheduler.wait_for_all();
  for (paced_job& job : jobs) {
    if (job.runs != 1) throw wrong_result("a job ran " + std::to_string(job.runs) + " times");
    job.ended_at -= start;
  }
  return jobs;
}

/// In virtual time, with no overhead: each job goes at its arrival where it will end soonest.
std::vector<paced_job> by_earliest_finish(std::vector<paced_job> jobs, const std::vector<double>& speeds) {
  std::vector<double> free_at(speeds.size());
  std::vector<double> ends(speeds.size());
  for (paced_job& job : jobs) {
    for (std::size_t i = 0; i < speeds.size(); ++i)
      ends[i] = std::max(free_at[i], job.arrival) + job.length / speeds[i];
    const auto soonest = std::ranges::min_element(ends);
    job.ended_at = free_at[soonest - ends.begin()] = *soonest;
  }
  return jobs;
}

double mean_latency(const std::vector<paced_job>& jobs) {
  double total = 0;
  for (const paced_job& job : jobs) total += job.ended_at - job.arrival;
  return total / static_cast<double>(jobs.size());
}

void score_jobs(const contender& who, const streams_options& options, json& result) {
  const auto scheduler = who.jobs(options.speeds.size(), options.jobs_ms.size());
  if (who.needs_calibration) run_jobs(*scheduler, draw_jobs(options, true));
  double work = 0;
  double last_end = 0;
  for (const paced_job& job : run_jobs(*scheduler, draw_jobs(options, true))) {
    work += job.length;
    last_end = std::max(last_end, job.ended_at);
  }
  result["burst"] = work / sum(options.speeds) / last_end;
  const std::vector<paced_job> arriving = draw_jobs(options, false);
  const double latency = mean_latency(run_jobs(*scheduler, arriving));
  result["latency_ms"] = latency * 1e3;
  result["latency_ratio"] = latency / mean_latency(by_earliest_finish(arriving, options.speeds));
}

void print_table(const json& results, const streams_options& options) {
  std::cout << "Paced devices (CPU threads with timed sleeps) at speeds " << json(options.speeds) << ".\n"
            << "Pipeline and burst: the ideal time over the time taken. Latency: the mean at a load of " << options.load
            << ",\nand that over the mean of an earliest-finish queue which knows the speeds and costs nothing.\n\n";
  table rows({"", "pipeline", "burst", "latency, ms", "ratio"});
  for (const json& each : results) {
    const auto cell = [&](const char* key) { return each.contains(key) ? fixed(each[key].get<double>(), 3) : "-"; };
    rows.add_row(
        {each["title"].get<std::string>(), cell("pipeline"), cell("burst"), cell("latency_ms"), cell("latency_ratio")});
  }
  std::cout << rows;
}

}  // namespace

std::vector<std::string> stream_scheduler_names() { return names_of(contenders()); }

void run_streams(const streams_options& options) {
  json results = json::array();
  for (const contender& who : contenders()) {
    if (!options.only.empty() && std::ranges::count(options.only, who.name) == 0) continue;
    json result{{"name", who.name}, {"title", who.title}};
    if (who.pipeline != nullptr && options.frames > 0) result["pipeline"] = pipeline_efficiency(who.pipeline, options);
    if (who.jobs != nullptr && options.jobs > 0) score_jobs(who, options, result);
    results.push_back(result);
  }
  if (options.json) {
    print_json({{"measured_on", "CPU"}, {"speeds", options.speeds}, {"schedulers", results}});
  } else {
    print_table(results, options);
  }
}

}  // namespace yoke::bench
