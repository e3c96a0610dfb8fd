#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "data_set.hpp"
#include "machine.hpp"

// One training run, from new parameters on a new executor.
namespace yoke::bench {

inline constexpr double never = std::numeric_limits<double>::infinity();

struct training_problem {
  const fashion::data_set& data;
  fashion::perceptron model;
  const machine& devices;
  std::size_t passes = 0;  ///< The learning rate falls in a line to zero over these.
  double target = 0;
};

struct training_setup {
  std::size_t batch = 0;
  double rate = 0;
  bool balance = false;
  bool scale_batch = false;
  bool stragglers = false;         ///< Each device in turn runs at a quarter of its speed, for 0.25 s of every 0.5 s.
  std::vector<std::size_t> parts;  ///< Of the batch, for each device. Empty: the trainer chooses.
};

struct trial_limit {
  bool stop_at_target = false;
  double seconds = never;
};

/// Times are of the steps alone, since testing is the same for every set-up. The first includes copying the data.
struct trial_result {
  double seconds_to_target = never;
  double passes_to_target = never;
  double steps_to_target = never;
  double accuracy = 0;  ///< This and the rest are at the end.
  double seconds = 0;
  double seconds_per_pass = 0;
  double kernel_seconds_per_pass = 0;  ///< CPU time in the gradient kernel, without an emulated device's sleep.
  double batch = 0;
  double controller_fraction = 0;
};

/// The test accuracy is taken ten times in each pass.
trial_result run_trial(const training_problem& problem, const training_setup& setup, std::uint64_t seed,
                       const trial_limit& limit);

/// Each device's steps a second when it has a whole batch to itself, as a user would measure before fixing a split.
std::vector<double> speeds_alone(const training_problem& problem, std::size_t batch);

}  // namespace yoke::bench
