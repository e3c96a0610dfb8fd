#include "devices/devices_command.hpp"

#include <nlohmann/json.hpp>

#include <iostream>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "devices/survey.hpp"
#include "machine.hpp"
#include "output.hpp"

namespace yoke::bench {
namespace {

constexpr double mebibyte = 0x1p20;

bool has_limit(const surveyed_device& device) {
  return device.budget_bytes && *device.budget_bytes != std::numeric_limits<std::size_t>::max();
}

double gb_per_second(const surveyed_link& link) { return static_cast<double>(link.bytes) / link.seconds / 1e9; }

/// The GPUs that never got as far as the list.
std::vector<std::string> census_notes() {
  if (detail::gpu_discovery_hook.load() != nullptr) return detail::find_gpus().notes;
  return {"no GPU is in use: this program was built without CUDA; put nvcc on PATH and configure with -DYOKE_CUDA=ON"};
}

json survey_json(const survey& found, const std::string& label) {
  json devices = json::array();
  for (const surveyed_device& device : found.devices) {
    devices.push_back({{"name", device.name},
                       {"kind", name_of(device.kind)},
                       {"uuid", device.uuid.empty() ? json() : json(device.uuid)},
                       {"budget_bytes", has_limit(device) ? json(*device.budget_bytes) : json()},
                       {"problem", device.problem.empty() ? json() : json(device.problem)}});
  }
  const auto end = [](std::optional<std::size_t> position) { return position ? json(*position) : json("host"); };
  json links = json::array();
  for (const surveyed_link& link : found.links) {
    links.push_back({{"from", end(link.from)},
                     {"to", end(link.to)},
                     {"through_host", link.through_host},
                     {"bytes", link.bytes},
                     {"gb_s", gb_per_second(link)},
                     {"small_copy_us", link.small_seconds * 1e6}});
  }
  return {{"measured_on", label}, {"devices", std::move(devices)}, {"links", std::move(links)}, {"notes", found.notes}};
}

std::string numbered_name(const survey& found, std::optional<std::size_t> position) {
  return position ? "[" + std::to_string(*position) + "] " + found.devices[*position].name : "host";
}

std::string budget_text(const surveyed_device& device) {
  if (has_limit(device)) return fixed(static_cast<double>(*device.budget_bytes) / mebibyte, 1) + " MiB";
  if (device.budget_bytes) return "no limit";
  return device.kind == detail::device_kind::host ? "the host's" : "unknown";
}

void print_survey(const survey& found, std::size_t repetitions) {
  table devices({"device", "kind", "memory budget", "usable"});
  std::string problems;
  for (std::size_t i = 0; i < found.devices.size(); ++i) {
    const surveyed_device& device = found.devices[i];
    const std::string name = numbered_name(found, i);
    devices.add_row({name, name_of(device.kind), budget_text(device), device.problem.empty() ? "yes" : "no"});
    if (!device.problem.empty()) problems += name + " cannot be used: " + device.problem + '\n';
  }
  std::cout << devices;

  table links({"link", "route", "MiB", "GB/s", "us for 4 KiB"});
  for (const surveyed_link& link : found.links) {
    links.add_row({numbered_name(found, link.from) + " -> " + numbered_name(found, link.to),
                   link.through_host ? "through the host" : "direct",
                   fixed(static_cast<double>(link.bytes) / mebibyte, 1), fixed(gb_per_second(link), 2),
                   fixed(link.small_seconds * 1e6, 1)});
  }
  if (!found.links.empty()) {
    std::cout << '\n' << links << "Medians of " << repetitions << " copies, one at a time. All data arrived intact.\n";
  }
  if (!problems.empty() || !found.notes.empty()) std::cout << '\n' << problems;
  for (const std::string& note : found.notes) std::cout << "note: " << note << '\n';
}

}  // namespace

void run_devices(const devices_options& options) {
  const machine chosen(options.devices);
  survey found = survey_devices(chosen.descriptors(), options.mebibytes << 20U, options.repetitions);
  if (options.devices.empty()) {
    for (std::string& note : census_notes()) found.notes.push_back(std::move(note));
  }
  if (options.json) {
    print_json(survey_json(found, chosen.label()));
  } else {
    print_survey(found, options.repetitions);
  }
}

}  // namespace yoke::bench
