#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace yoke {
class graph;
}

namespace yoke::bench {

/// A computation written twice: as a yoke graph, and as plain loops. Each is arranged so that the two agree exactly,
/// on any devices and for any split, which leaves no tolerance for a fault to hide in.
class workload {
 public:
  workload() = default;
  workload(const workload&) = delete;
  workload& operator=(const workload&) = delete;
  virtual ~workload() = default;

  /// The problem, such as "512 x 512 cells".
  [[nodiscard]] virtual std::string problem() const = 0;
  /// Adds the tasks of one epoch.
  virtual void add_tasks(graph& tasks) const = 0;
  /// Puts the data as it is before the first epoch.
  virtual void restart() const = 0;
  /// Everything that the epochs since restart() have computed.
  [[nodiscard]] virtual std::vector<double> result() const = 0;
  /// What result() must be after so many epochs, computed without yoke.
  [[nodiscard]] virtual std::vector<double> serial_result(std::size_t epochs) const = 0;
  /// A figure from result() that means something to a reader, such as an estimate of pi.
  [[nodiscard]] virtual std::string finding() const = 0;
  /// That the devices must receive of its large buffers in each epoch, when they have those shares. Few workloads say.
  [[nodiscard]] virtual std::optional<std::size_t> least_bytes(std::span<const double> /*shares*/) const {
    return std::nullopt;
  }
};

/// Ranges of numbers, one after another, as a result.
template <class... Ranges>
std::vector<double> joined(const Ranges&... parts) {
  std::vector<double> all;
  const auto append = [&](const auto& part) {
    for (const auto value : part) all.push_back(static_cast<double>(value));
  };
  (append(parts), ...);
  return all;
}

struct workload_input {
  std::size_t size = 0;
  std::string file;  ///< When given, it takes the place of generated data.
};

template <class Job>
std::unique_ptr<workload> make_workload(const workload_input& input) {
  return std::make_unique<Job>(input);
}

struct workload_kind {
  const char* name;
  const char* summary;
  const char* size_counts;
  std::size_t least_size;
  std::size_t usual_size;
  std::size_t most_size;
  const char* file_holds;  ///< Null when it reads no file.
  std::unique_ptr<workload> (*make)(const workload_input&);
};

std::span<const workload_kind> workload_kinds();

}  // namespace yoke::bench
