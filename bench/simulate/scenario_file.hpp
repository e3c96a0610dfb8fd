#pragma once

#include <yoke/detail/backend/simulated/scenario.hpp>

#include <filesystem>

namespace yoke::bench {

/// Throws yoke::error with the file, the field and the cause. docs/simulator.md has the format and its limits.
detail::scenario read_scenario(const std::filesystem::path& file);

}  // namespace yoke::bench
