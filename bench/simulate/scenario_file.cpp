#include "scenario_file.hpp"

#include <yoke/detail/io/json_field.hpp>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace yoke::bench {
namespace {

using detail::json_field;
using detail::scenario;

constexpr std::size_t format_version = 1;
constexpr std::size_t most_file_bytes = 1U << 20U;
constexpr std::size_t most_devices = 256;
constexpr std::size_t most_tasks = 256;
constexpr std::size_t most_buffers = 256;
constexpr std::size_t most_steps = 4096;
constexpr double most_epochs = 1e6;
constexpr double most_size = 1e12;
constexpr double most_shares = 2e7;  // Epochs x devices x tasks, which sets the simulation's own running time.
constexpr double tiny = 1e-6;
constexpr double huge = 1e9;

template <class Named>
std::string unique_name(const json_field& field, const std::vector<Named>& earlier) {
  std::string name = field.text();
  if (name.empty()) field.fail("is empty");
  if (std::ranges::count(earlier, name, &Named::name) > 0) field.fail("repeats the name " + detail::in_quotes(name));
  return name;
}

template <class Named>
std::size_t position_of(const std::string& name, const std::vector<Named>& all, const json_field& field,
                        const char* kind) {
  const auto found = std::ranges::find(all, name, &Named::name);
  if (found == all.end()) field.fail("names " + detail::in_quotes(name) + ", which is not among the " + kind);
  return static_cast<std::size_t>(found - all.begin());
}

detail::speed_curve read_speed(const json_field& device) {
  const json_field speed = device["speed"];
  detail::speed_curve curve;
  if (speed.is_array()) {
    curve.steps.clear();
    for (const json_field& step : speed.elements(1, most_steps)) {
      const std::vector<json_field> pair = step.elements(2, 2);
      const double from = pair[0].number(0, huge) * 1e-3;
      if (curve.steps.empty() && from != 0) pair[0].fail("must be 0: the first step starts the run");
      if (!curve.steps.empty() && from <= curve.steps.back().from) pair[0].fail("must be later than the step before");
      curve.steps.push_back({from, pair[1].number(tiny, huge)});
    }
  } else {
    curve.steps.front().speed = speed.number(tiny, huge);
  }
  if (device.has("repeat_ms")) {
    curve.period = device["repeat_ms"].number(tiny, huge) * 1e-3;
    if (curve.period <= curve.steps.back().from) device["repeat_ms"].fail("must be later than the last step of speed");
  }
  return curve;
}

detail::scenario_device read_device(const json_field& field, const scenario& so_far) {
  field.allow_only({"name", "speed", "repeat_ms", "link_gb_s", "memory_mib", "latency_us", "item_us"});
  detail::scenario_device device;
  device.name = unique_name(field["name"], so_far.devices);
  if (device.name == "host") field["name"].fail("cannot be \"host\", which stands for host memory");
  device.speed = read_speed(field);
  if (field.has("link_gb_s") || field.has("memory_mib")) {
    device.memory = {static_cast<std::size_t>(field["memory_mib"].number(tiny, huge) * (1U << 20U)),
                     field["link_gb_s"].number(tiny, huge) * 1e9};
  }
  device.latency = field["latency_us"].number(0, huge) * 1e-6;
  device.fixed = field["item_us"].number(0, huge) * 1e-6;
  return device;
}

detail::scenario_buffer read_buffer(const std::string& name, const json_field& field, std::size_t rows) {
  field.allow_only({"bytes_per_index", "fresh"});
  const double most_row_bytes = 1e16 / static_cast<double>(rows);
  return {name, field["bytes_per_index"].count(0, most_row_bytes), field.has("fresh") && field["fresh"].flag()};
}

std::vector<std::size_t> read_accesses(const json_field& task, const std::string& key, const scenario& so_far) {
  std::vector<std::size_t> buffers;
  if (!task.has(key)) return buffers;
  for (const json_field& name : task[key].elements(0, most_buffers)) {
    const std::size_t buffer = position_of(name.text(), so_far.buffers, name, "buffers");
    if (std::ranges::count(buffers, buffer) == 0) buffers.push_back(buffer);
  }
  return buffers;
}

detail::scenario_task read_task(const json_field& field, const scenario& so_far) {
  field.allow_only({"name", "ns_per_index", "reads", "writes", "shape", "halo", "occupancy", "affinity"});
  detail::scenario_task task;
  task.name = unique_name(field["name"], so_far.tasks);
  task.seconds_per_index = field["ns_per_index"].number(0, 1e12) * 1e-9;
  task.reads = read_accesses(field, "reads", so_far);
  task.writes = read_accesses(field, "writes", so_far);
  if (field.has("shape")) {
    task.shape.clear();
    for (const json_field& weight : field["shape"].elements(1, most_steps))
      task.shape.push_back(weight.number(0, huge));
  }
  if (field.has("halo")) task.halo = field["halo"].count(0, most_size);
  if (task.halo > 0 && std::ranges::find_first_of(task.reads, task.writes) != task.reads.end()) {
    field["halo"].fail("must be 0 for a task that updates a buffer in place: neighbouring indices would race");
  }
  if (field.has("occupancy")) task.occupancy = field["occupancy"].number(tiny, 1);
  task.affinity.assign(so_far.devices.size(), 1.0);
  if (field.has("affinity")) {
    for (const auto& [name, factor] : field["affinity"].members(most_devices)) {
      task.affinity[position_of(name, so_far.devices, factor, "devices")] = factor.number(tiny, huge);
    }
  }
  return task;
}

}  // namespace

scenario read_scenario(const std::filesystem::path& file) {
  const auto document = detail::read_json_file(file, most_file_bytes);
  const json_field top(document, file.string());
  if (top.has("version") && top["version"].count(1, huge) > format_version)
    top["version"].fail("is newer than this yoke-bench reads");
  top.allow_only({"version", "name", "about", "target", "epochs", "size", "devices", "buffers", "tasks", "peer_gb_s"});
  if (top.has("target")) static_cast<void>(top["target"].number(0, huge));

  scenario result;
  result.name = top.has("name") ? top["name"].text() : file.stem().string();
  result.epochs = top["epochs"].count(1, most_epochs);
  result.size = top["size"].count(1, most_size);
  if (top.has("peer_gb_s")) result.peer_bytes_per_second = top["peer_gb_s"].number(0, huge) * 1e9;
  for (const json_field& device : top["devices"].elements(1, most_devices))
    result.devices.push_back(read_device(device, result));
  if (top.has("buffers")) {
    for (const auto& [name, buffer] : top["buffers"].members(most_buffers))
      result.buffers.push_back(read_buffer(name, buffer, result.size));
  }
  for (const json_field& task : top["tasks"].elements(1, most_tasks)) result.tasks.push_back(read_task(task, result));
  if (static_cast<double>(result.epochs * result.devices.size() * result.tasks.size()) > most_shares) {
    top["epochs"].fail("x devices x tasks is over the limit of 20,000,000");
  }
  return result;
}

}  // namespace yoke::bench
