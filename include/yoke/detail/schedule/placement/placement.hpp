#pragma once

#include <yoke/detail/control/split.hpp>

#include <algorithm>
#include <cstddef>
#include <vector>

namespace yoke::detail {

/// Which device does which indices of each split task.
struct placement {
  std::vector<split> shares;  ///< By group.

  [[nodiscard]] bool uses(std::size_t device) const {
    return std::ranges::any_of(shares, [device](const split& each) { return !each[device].empty(); });
  }

  friend bool operator==(const placement&, const placement&) = default;
};

/// Who shares a graph. The borders then follow from the costs.
struct arrangement {
  std::vector<bool> devices;
  std::size_t lead = 0;    ///< One of them.
  std::vector<bool> kept;  ///< By group: the lead has all of it.
  bool overlaps = false;   ///< Kept groups count against the lead's part of independent shared ones.

  friend bool operator==(const arrangement&, const arrangement&) = default;
};

/// The copies between devices that a group causes in an epoch, as the busiest device sees them.
struct exchange_load {
  double copies = 0;
  double bytes = 0;
};

/// Of a placement, in seconds.
struct epoch_times {
  double steady = 0;    ///< An epoch, once the rows are where it wants them.
  double move = 0;      ///< What getting them there adds to the first.
  double waits = 0;     ///< How often the devices wait for each other in an epoch. Zero when one has all the shares.
  double exchange = 0;  ///< The part of `steady` that links may take for their bytes.

  [[nodiscard]] double over(double epochs) const { return move + epochs * steady; }
};

struct placement_forecast {
  epoch_times times;
  std::vector<exchange_load> exchanges;  ///< By group.
  std::vector<double> constant_seconds;  ///< By device: what its link would take to upload the constant rows it lacks.
  std::size_t items = 0;                 ///< That were walked.
};

}  // namespace yoke::detail
