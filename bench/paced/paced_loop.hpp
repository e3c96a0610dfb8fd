#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

namespace yoke::bench {

/// A loop whose workers have exact speeds, because its body is a timed sleep. That leaves only the scheduler to be
/// measured, and needs no core for each worker.
class paced_loop {
 public:
  static constexpr std::size_t size = 16'384;
  static constexpr double seconds_per_chunk = 50e-6;

  /// A worker of speed 1 would take `work_seconds` for the whole loop.
  paced_loop(std::vector<double> speeds, double work_seconds);

  [[nodiscard]] std::size_t workers() const { return speeds_.size(); }
  /// Only the informed split may look.
  [[nodiscard]] const std::vector<double>& speeds() const { return speeds_; }
  /// Between epochs.
  void set_speed(std::size_t worker, double speed) { speeds_.at(worker) = speed; }
  /// An epoch with perfect balance and no cost for chunks.
  [[nodiscard]] double ideal_seconds() const;

  /// The body: one sleep, as long as these indices take on this worker.
  void run_chunk(std::size_t worker, std::size_t begin, std::size_t end);

  /// Ends an epoch, and gives the part of the indices that another worker ran in the one before.
  /// Throws wrong_result unless each index ran exactly once.
  double finish_epoch();

 private:
  struct record {
    std::atomic<std::size_t> runs{0};
    std::atomic<std::size_t> worker{0};
    std::size_t last_worker = 0;
  };

  std::vector<double> speeds_;
  double work_seconds_;
  std::vector<record> indices_{size};
};

}  // namespace yoke::bench
