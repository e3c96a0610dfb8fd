#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/io/json_field.hpp>
#include <yoke/detail/io/replace_file.hpp>
#include <yoke/detail/observe/profile_format.hpp>
#include <yoke/detail/runtime/engine.hpp>
#include <yoke/executor.hpp>
#include <yoke/simulator.hpp>

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

// Opt-in: needs nlohmann/json, which the CMake target yoke::json brings.
namespace yoke {
namespace detail {

/// Host and emulated devices have no UUID, so a profile records the CPU's model.
inline std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name") && line.find(": ") != std::string::npos) return line.substr(line.find(": ") + 2);
  }
  return "an unknown processor";
}

/// Nothing when there is no such file.
inline std::optional<loaded_profile> read_profile(const std::filesystem::path& file, const device_table& table) {
  std::error_code failure;
  if (!std::filesystem::exists(file, failure) && !failure) return std::nullopt;
  const auto document = read_json_file(file, most_profile_bytes);
  return loaded_profile(json_field(document, file.string()), table, processor_name());
}

}  // namespace detail

/// Starts an executor from what an earlier one learnt, so that a short job is balanced from its first epoch.
/// Returns false when there is no such file, or when it is from other hardware, which reports then note.
/// A damaged file is an error.
inline bool load_profile(executor& runner, const std::filesystem::path& file) {
  detail::context_pool& contexts = detail::engine_of(runner)->contexts();
  return contexts.inspect([&](const detail::device_table& table, detail::model_cache& learnt,
                              std::vector<std::string>& notes) {
    auto profile = detail::read_profile(file, table);
    if (!profile) return false;
    if (!profile->mismatch.empty()) {
      notes.push_back("the profile " + file.string() + " is from other hardware and was ignored: " + profile->mismatch);
      return false;
    }
    for (auto& [key, model] : profile->learnt.models) {
      learnt.durations.erase(key);
      learnt.models[key] = std::move(model);
    }
    contexts.forget_sessions();
    return true;
  });
}

/// Writes what the executor has learnt, atomically. It replaces only a sound profile: any other file is an error.
inline void save_profile(executor& runner, const std::filesystem::path& file) {
  detail::engine_of(runner)->contexts().inspect([&](const detail::device_table& table,
                                                    const detail::model_cache& learnt, const auto& /*notes*/) {
    std::error_code ignored;
    if (std::filesystem::file_size(detail::file_to_replace(file), ignored) != 0)
      static_cast<void>(detail::read_profile(file, table));
    const auto document = detail::profile_to_json(table, learnt, detail::processor_name());
    detail::replace_file(file, document.dump(1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n');
  });
}

/// Gives a simulator the cost of each task that a profile has timed on its `device`, which then counts as speed 1.
/// The profile may be from any hardware.
inline void load_costs(simulator& host, const std::filesystem::path& file, std::size_t device = 0) {
  const auto document = detail::read_json_file(file, detail::most_profile_bytes);
  for (const auto& [name, seconds] : detail::profile_costs(detail::json_field(document, file.string()), device))
    host.cost(name, seconds);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
