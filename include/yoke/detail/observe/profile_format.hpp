#pragma once

#include <yoke/detail/io/json_field.hpp>
#include <yoke/detail/schedule/device_table.hpp>
#include <yoke/detail/schedule/model/model_cache.hpp>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

// docs/tuning.md describes the format.
namespace yoke::detail {

inline constexpr std::size_t profile_version = 1;
inline constexpr const char* profile_tag = "yoke-profile";

/// Times are saved within the bounds that loading checks, or one wild estimate would spoil the file for good.
inline constexpr double least_profile_rate = 1e-30;
inline constexpr double most_profile_seconds = 1e9;

inline constexpr std::size_t most_profile_bytes = 1U << 28U;
inline constexpr std::size_t most_profile_entries = 1U << 24U;
inline constexpr std::size_t most_profile_devices = 4096;
inline constexpr double most_profile_size = 9.3e18;

/// A device's identity, numbered when the list has it more than once.
inline std::vector<std::string> device_keys(const device_table& table) {
  std::vector<std::string> keys;
  for (std::size_t device = 0; device < table.listed(); ++device) {
    const std::string& identity = table.devices[device].traits.identity;
    const auto same = [&](const device_state& other) { return other.traits.identity == identity; };
    const auto earlier = std::count_if(table.devices.begin(), table.devices.begin() + std::ssize(keys), same);
    keys.push_back(earlier == 0 ? identity : identity + " #" + std::to_string(earlier + 1));
  }
  return keys;
}

inline nlohmann::ordered_json profile_to_json(const device_table& table, const model_cache& learnt,
                                              const std::string& processor) {
  using json = nlohmann::ordered_json;
  const std::vector<std::string> keys = device_keys(table);
  json tasks = json::array();
  const auto add_task = [&](const task_key& key, std::size_t size, const std::vector<double>& map, auto cost_on) {
    json costs = json::object();
    for (std::size_t device = 0; device < keys.size(); ++device) {
      const auto [fixed, rate, streams] = cost_on(device);
      if (!(rate > 0)) continue;
      costs[keys[device]] = {{"fixed_seconds", fixed > 0 ? std::min(fixed, most_profile_seconds) : 0.0},
                             {"seconds_per_index", std::clamp(rate, least_profile_rate, most_profile_seconds)},
                             {"streams", streams}};
    }
    if (costs.empty()) return;
    tasks.push_back({{"name", key.first},
                     {"occurrence", key.second},
                     {"size", size},
                     {"costs", std::move(costs)},
                     {"cost_map", map}});
  };
  for (const auto& entry : learnt.models) {
    add_task(entry.first, entry.second->size(), entry.second->map.weights(), [&](std::size_t device) {
      const task_cost& cost = entry.second->on[device];
      return std::tuple(cost.fixed(), cost.has_rate() ? cost.model_rate() : 0, cost.streams.streams());
    });
  }
  for (const auto& entry : learnt.durations) {
    add_task(entry.first, 1, {}, [&](std::size_t device) {
      return std::tuple(0.0, entry.second.table->seconds(entry.second.row, device), std::size_t{1});
    });
  }
  return {{"format", profile_tag},
          {"version", profile_version},
          {"processor", processor},
          {"devices", keys},
          {"tasks", std::move(tasks)}};
}

/// Checks the format and the version, and returns the keys of the devices.
inline std::vector<std::string> profile_devices(const json_field& top) {
  if (!top.has("format") || top["format"].text() != profile_tag) top.fail("does not say that it is a yoke profile");
  if (top["version"].count(1, 1e9) > profile_version) top["version"].fail("is newer than this release of yoke reads");
  std::vector<std::string> saved;
  for (const json_field& device : top["devices"].elements(1, most_profile_entries)) saved.push_back(device.text());
  return saved;
}

/// What the tasks of each name take on one of a profile's devices, whole and on average.
inline std::map<std::string, double> profile_costs(const json_field& top, std::size_t device) {
  const std::vector<std::string> saved = profile_devices(top);
  if (device >= saved.size())
    top.fail("has no device " + std::to_string(device) + ", since it lists " + std::to_string(saved.size()));
  std::map<std::string, double> seconds;
  std::map<std::string, double> tasks;
  for (const json_field& entry : top["tasks"].elements(0, most_profile_entries)) {
    for (const auto& [key, field] : entry["costs"].members(most_profile_devices)) {
      if (key != saved[device]) continue;
      const double whole = field["seconds_per_index"].number(least_profile_rate, most_profile_seconds) *
                           static_cast<double>(entry["size"].count(0, most_profile_size));
      double& mean = seconds[entry["name"].text()];
      mean += (whole - mean) / ++tasks[entry["name"].text()];
    }
  }
  return seconds;
}

/// A profile, checked in full and fitted to a machine.
struct loaded_profile {
  model_cache learnt;
  std::string mismatch;  ///< Why it is of no use on this machine; empty when it is.

  loaded_profile(const json_field& top, const device_table& table, const std::string& processor) {
    const std::vector<std::string> saved = profile_devices(top);
    const std::vector<std::string> keys = device_keys(table);
    for (const std::string& key : keys) {
      if (std::ranges::count(saved, key) == 0) mismatch = "it knows nothing of " + key;
    }
    if (const std::string theirs = top["processor"].text(); theirs != processor)
      mismatch = "it was made on " + in_quotes(theirs);
    for (const json_field& entry : top["tasks"].elements(0, most_profile_entries)) read_task(entry, table, keys);
  }

 private:
  void read_task(const json_field& entry, const device_table& table, const std::vector<std::string>& keys) {
    const std::size_t size = entry["size"].count(0, most_profile_size);
    const auto model = std::make_shared<task_model>(size, table.devices.size());
    std::vector<double> weights;
    for (const json_field& weight : entry["cost_map"].elements(0, cost_map::most_bins))
      weights.push_back(weight.number(1e-9, 1e9));
    model->map.assign(std::move(weights));
    for (const auto& [key, field] : entry["costs"].members(most_profile_devices)) {
      const double fixed = field["fixed_seconds"].number(0, most_profile_seconds);
      const double rate = field["seconds_per_index"].number(least_profile_rate, most_profile_seconds);
      const std::size_t streams = field["streams"].count(1, 1e6);
      const auto device = static_cast<std::size_t>(std::ranges::find(keys, key) - keys.begin());
      if (device == keys.size()) continue;
      model->on[device].streams = stream_tuner(table.devices[device].traits.max_lanes);
      model->on[device].assume(fixed, rate, streams, size);
    }
    learnt.models[{entry["name"].text(), entry["occurrence"].count(0, 1e15)}] = model;
  }
};

}  // namespace yoke::detail
