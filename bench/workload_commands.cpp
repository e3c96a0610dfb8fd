#include <nlohmann/json.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "commands.hpp"
#include "machine.hpp"
#include "output.hpp"
#include "timing.hpp"
#include "workloads/check.hpp"

namespace yoke::bench {
namespace {

/// A workload with its graph, and the result that a run of `epochs` must have.
class checked_job {
 public:
  checked_job(const workload_kind& kind, const workload_input& input, std::size_t epochs)
      : name_(kind.name), source_(input.file.empty() ? "generated data" : input.file), job_(kind.make(input)) {
    job_->add_tasks(tasks_);
    serial_seconds_ = time_in_turns({{.body = [&] { expected_ = job_->serial_result(epochs); }}}, 1)[0][0];
    if (!std::ranges::all_of(expected_, [](double value) { return std::isfinite(value); })) {
      throw bad_input(source_ + ": " + name_ + " overflows on it, in the serial version too");
    }
  }

  [[nodiscard]] graph& tasks() { return tasks_; }
  [[nodiscard]] double serial_seconds() const { return serial_seconds_; }
  [[nodiscard]] std::string title() const { return name_ + " on " + source_ + ": " + job_->problem(); }
  [[nodiscard]] std::string finding() const { return job_->finding(); }

  [[nodiscard]] json to_json() const {
    return {{"workload", name_}, {"input", source_}, {"problem", job_->problem()}, {"finding", finding()}};
  }

  /// The bytes that came to the devices in one more epoch, and the least that could have. Null for most workloads.
  [[nodiscard]] json traffic(executor& runner) {
    if (!job_->least_bytes({})) return nullptr;
    runner.run(tasks_);  // It takes back what the check has read.
    const report next = runner.run(tasks_);
    std::size_t moved = 0;
    std::vector<double> shares;
    for (const device_report& each : next.devices()) {
      moved += each.bytes_in;
      shares.push_back(each.share);
    }
    return {{"moved", moved}, {"least", job_->least_bytes(shares).value_or(0)}};
  }

  void restart() const { job_->restart(); }
  void check() const { require_equal(name_, job_->result(), expected_); }

 private:
  std::string name_;
  std::string source_;
  std::unique_ptr<workload> job_;
  graph tasks_;
  std::vector<double> expected_;
  double serial_seconds_ = 0;
};

json devices_of(const report& run) {
  json devices = json::array();
  for (const device_report& device : run.devices()) {
    devices.push_back({{"name", device.name},
                       {"share", device.share},
                       {"busy_seconds", device.busy_seconds},
                       {"items", device.items},
                       {"steals", device.steals},
                       {"bytes_in", device.bytes_in},
                       {"bytes_out", device.bytes_out},
                       {"peak_memory_bytes", device.peak_memory_bytes}});
  }
  return devices;
}

std::string milliseconds(double seconds) { return fixed(seconds * 1e3, 2); }

/// One report for each epoch, from a cold start.
std::vector<report> run_by_epochs(checked_job& job, executor runner, std::size_t epochs) {
  job.restart();
  std::vector<report> history;
  while (history.size() < epochs) history.push_back(runner.run(job.tasks()));
  job.check();
  return history;
}

/// The median epoch of the second half.
double settled_seconds(const std::vector<report>& history) {
  std::vector<double> seconds;
  for (std::size_t i = history.size() / 2; i < history.size(); ++i) seconds.push_back(history[i].seconds());
  return median(seconds);
}

std::string shares_of(const report& run) {
  constexpr std::size_t width = 6;
  std::string text;
  for (const device_report& device : run.devices()) {
    const std::string percent = fixed(device.share * 100, 1);
    text += std::string(width - percent.size(), ' ') + percent;
  }
  return text;
}

json history_of(const std::vector<report>& history) {
  json epochs = json::array();
  for (const report& run : history) epochs.push_back({{"seconds", run.seconds()}, {"devices", devices_of(run)}});
  return {{"settled_seconds", settled_seconds(history)}, {"epochs", epochs}};
}

}  // namespace

void run_workload(const workload_kind& kind, const workload_options& options) {
  const machine devices(options.devices);
  executor runner = devices.open(parse_policy(options.policy));
  checked_job job(kind, options.input, options.epochs);

  report last;
  const timed_step run{.body = [&] { last = runner.run(job.tasks(), options.epochs); },
                       .before = [&] { job.restart(); },
                       .after = [&] { job.check(); }};
  const auto epochs = static_cast<double>(options.epochs);
  const double serial = job.serial_seconds() / epochs;
  const double cold = time_in_turns({run}, 1)[0][0] / epochs;
  const double warm = median(time_in_turns({run}, options.repetitions)[0]) / epochs;

  if (options.json) {
    json document = job.to_json();
    document.update({{"measured_on", devices.label()},
                     {"policy", options.policy},
                     {"epochs", options.epochs},
                     {"repetitions", options.repetitions},
                     {"seconds_per_epoch", {{"serial", serial}, {"cold", cold}, {"warm", warm}}},
                     {"devices", devices_of(last)},
                     {"notes", last.notes()}});
    if (const json bytes = job.traffic(runner); !bytes.is_null()) document["bytes_per_epoch"] = bytes;
    print_json(document);
    return;
  }
  table times({"", "measured on", "ms per epoch"});
  times.add_row({"serial loops", "CPU", milliseconds(serial)});
  times.add_row({options.policy + ", first run", devices.label(), milliseconds(cold)});
  times.add_row({options.policy + ", median of " + std::to_string(options.repetitions) + " more", devices.label(),
                 milliseconds(warm)});
  std::cout << job.title() << "\n\n"
            << times << "\nThe last run: " << last << "\nEvery run equals the serial result: " << job.finding()
            << ".\n";
  if (const json bytes = job.traffic(runner); !bytes.is_null()) {
    std::cout << "In a settled epoch " << bytes.at("moved")
              << " bytes came to the devices, scalars included. The vector's least is " << bytes.at("least") << ".\n";
  }
}

void run_demo(const workload_kind& kind, const demo_options& options) {
  const bool emulate = options.devices.empty() && cuda_devices().size() < 2;
  const std::string usual = emulate ? "emulated,emulated:slowdown=3,emulated:slowdown=6" : "gpu";
  const machine devices(options.devices.empty() ? usual : options.devices);
  checked_job job(kind, options.input, options.epochs);

  const auto even = run_by_epochs(job, devices.open({.kind = policy_choice::family::even}), options.epochs);
  const auto adaptive = run_by_epochs(job, devices.open({}), options.epochs);
  const double speedup = settled_seconds(even) / settled_seconds(adaptive);

  if (options.json) {
    json document = job.to_json();
    document.update({{"measured_on", devices.label()},
                     {"even", history_of(even)},
                     {"yoke", history_of(adaptive)},
                     {"speedup", speedup}});
    print_json(document);
    return;
  }
  std::cout << job.title() << '\n';
  if (emulate) std::cout << "Fewer than two GPUs are usable here, so the devices are emulated: braked CPU threads.\n";
  for (const device_report& device : even.front().devices()) std::cout << "  device: " << device.name << '\n';

  table epochs({"epoch", "even: shares %", "ms", "yoke: shares %", "ms", "steals"});
  for (std::size_t i = 0; i < options.epochs; ++i) {
    std::size_t steals = 0;
    for (const device_report& device : adaptive[i].devices()) steals += device.steals;
    epochs.add_row({std::to_string(i + 1), shares_of(even[i]), milliseconds(even[i].seconds()), shares_of(adaptive[i]),
                    milliseconds(adaptive[i].seconds()), std::to_string(steals)});
  }
  std::cout << '\n'
            << epochs << "\nSettled, yoke runs at " << fixed(speedup, 2) << " times the speed of the even split ("
            << devices.label() << ").\nBoth equal the serial result: " << job.finding() << ".\n";
}

}  // namespace yoke::bench
