// What a case took, beside its yardsticks, and whether that will do.
#pragma once

#include <algorithm>
#include <optional>

#include "judge.hpp"

namespace workloads {

struct score {
  static constexpr cold_and_warm least_over_plain{0.93, 0.98};
  static constexpr cold_and_warm least_over_hand{0.90, 0.97};

  cold_and_warm own;
  std::optional<cold_and_warm> plain;  ///< Nothing when the program does not fit on the best GPU.
  cold_and_warm hand;
  double gain = 0;  ///< As the case's.
  double planning_seconds = 0;

  [[nodiscard]] std::optional<cold_and_warm> over_plain() const {
    return plain ? std::optional(speed(own, *plain)) : std::nullopt;
  }
  [[nodiscard]] cold_and_warm over_hand() const { return speed(own, hand); }
  [[nodiscard]] bool keeps_up_with_plain() const { return reaches_plain(own); }
  [[nodiscard]] bool keeps_up_with_hand() const { return reaches(over_hand(), least_over_hand); }

  [[nodiscard]] double least_speed() const {
    const cold_and_warm other = over_plain().value_or(over_hand());
    return std::min({other.cold, other.warm, over_hand().cold, over_hand().warm});
  }

  /// The loss is then in how an epoch is run, and not in where.
  [[nodiscard]] bool is_short_with_hand() const {
    return !keeps_up_with_plain() && keeps_up_with_hand() && !reaches_plain(hand);
  }

  /// It has traded one run for the other.
  [[nodiscard]] bool is_short_but_sooner() const {
    return !(keeps_up_with_plain() && keeps_up_with_hand()) && !is_short_with_hand() &&
           own.cold + own.warm <= hand.cold + hand.warm;
  }

  [[nodiscard]] double planning_part() const { return planning_seconds / (own.cold + own.warm); }

 private:
  static cold_and_warm speed(cold_and_warm times, cold_and_warm yardstick) {
    return {yardstick.cold / times.cold, yardstick.warm / times.warm};
  }
  static bool reaches(cold_and_warm speed, cold_and_warm least) {
    return speed.cold >= least.cold && speed.warm >= least.warm;
  }

  [[nodiscard]] bool reaches_plain(cold_and_warm times) const {
    return !plain || reaches(speed(times, *plain), {least_over_plain.cold, std::max(least_over_plain.warm, gain)});
  }
};

}  // namespace workloads
