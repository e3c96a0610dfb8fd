#pragma once

#include <cstddef>
#include <vector>

// Heterogeneous Earliest Finish Time (Topcuoglu, Hariri and Wu, 2002): an offline list scheduler that knows every cost.
namespace yoke::bench {

struct costed_task {
  struct input {
    std::size_t from = 0;     ///< The position of an earlier task.
    double copy_seconds = 0;  ///< Paid only when the two run on different devices. Copies never delay each other.
  };

  std::vector<double> seconds;  ///< On each device.
  std::vector<input> inputs;
};

struct heft_schedule {
  struct slot {
    std::size_t device = 0;
    double start = 0;
    double end = 0;

    bool operator==(const slot&) const = default;
  };

  std::vector<slot> slots;  ///< For each task.
  double makespan = 0;
};

/// The longest path from the start of each task to the end of the graph, by mean costs.
std::vector<double> upward_ranks(const std::vector<costed_task>& tasks);

/// By falling rank, each task goes where it ends soonest, into a gap between others if one is long enough.
heft_schedule schedule_by_heft(const std::vector<costed_task>& tasks);

}  // namespace yoke::bench
