#pragma once

#include <yoke/mpi.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "deadline.hpp"
#include "output.hpp"

namespace yoke::bench {

/// A stencil and a reduction on ranks at 4:2:1, each with two devices at 2:1. The body is a timed sleep, so speeds are
/// exact and need no core each, but rows, halos and sums really travel.
class paced_ranks {
 public:
  static constexpr std::size_t size = 16'384;
  static constexpr double ideal_at_first = 0.06;

  /// With `even`, the ranks get equal shares, and only their devices are balanced.
  explicit paced_ranks(bool even)
      : executor_(MPI_COMM_WORLD, {{host_device(1), host_device(1)}, std::vector(even ? world_size() : 0, 1.0)}) {
    for (std::size_t rank = 0; rank < executor_.ranks(); ++rank) {
      for (const double part : {2.0, 1.0}) speeds_.push_back(part * std::array{4.0, 2.0, 1.0}[rank % 3]);
    }
    work_seconds_ = ideal_at_first * total_speed();
    tasks_.for_chunks(
        "step", size, read(now_, periodic(1)), overwrite(next_),
        [this](host_chunk chunk, view<const std::size_t> in, view<std::size_t> out) { step(chunk, in, out); });
  }

  struct epoch {
    double efficiency = 0;       ///< The ideal time over the real.
    std::vector<double> shares;  ///< By rank.
  };

  epoch run_epoch() {
    const report done = executor_.run(tasks_);
    swap_contents(now_, next_);
    if (total_.get() != size * epochs_++) throw wrong_result("epoch " + std::to_string(epochs_) + " read a stale row");
    epoch made{work_seconds_ / total_speed() / done.seconds(), std::vector<double>(executor_.ranks())};
    for (std::size_t device = 0; device < speeds_.size(); ++device)
      made.shares[device / 2] += done.devices()[device].share;
    return made;
  }

  void slow_down(std::size_t rank, double factor) {
    for (const std::size_t device : {2 * rank, 2 * rank + 1}) speeds_[device] /= factor;
  }

  [[nodiscard]] double ideal_share(std::size_t rank) const {
    return (speeds_[2 * rank] + speeds_[2 * rank + 1]) / total_speed();
  }

  static std::size_t world_size() {
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return static_cast<std::size_t>(ranks);
  }

 private:
  [[nodiscard]] double total_speed() const { return std::reduce(speeds_.begin(), speeds_.end()); }

  void step(const host_chunk& chunk, view<const std::size_t> in, view<std::size_t> out) const {
    constexpr double seconds_per_chunk = 50e-6;
    const deadline done(seconds_per_chunk +
                        work_seconds_ * static_cast<double>(chunk.size()) / size / speeds_[chunk.device()]);
    for (std::size_t i = chunk.begin(); i < chunk.end(); ++i)
      out[i] = 1 + std::min(in[(i + size - 1) % size], in[(i + 1) % size]);
    done.sleep();
  }

  mpi::executor executor_;
  std::vector<double> speeds_;
  double work_seconds_ = 0;
  std::size_t epochs_ = 0;
  buffer<std::size_t> now_{size};
  buffer<std::size_t> next_{size};
  graph tasks_;
  scalar<std::size_t> total_ = tasks_.reduce("total", size, std::size_t{0}, std::plus<>{}, read(now_),
                                             [](std::size_t i, view<const std::size_t> all) { return all[i]; });
};

}  // namespace yoke::bench
