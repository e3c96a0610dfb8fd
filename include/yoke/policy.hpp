#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/error.hpp>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

namespace yoke {

/// Which parts of the dispatcher a policy uses. The defaults are yoke's own.
struct policy_rules {
  /// The first split, one weight for each device. Empty: from what is known of the devices.
  std::vector<double> weights;
  bool shared_queue = false;  ///< No shares: every device takes items from the front of one queue.
  bool steal = true;
  bool retune = true;  ///< Move the split between epochs.
  bool detect_changes = true;
  bool trim_by_pid = true;
  bool map_costs = true;
  bool tune_streams = true;
  bool fuse_tasks = true;  ///< Run tasks that are too small to dispatch as one. Needs `retune`.
  bool replay = true;      ///< Record settled epochs of short tasks, and run them without the dispatcher.
};

/// A device's request for its next item of a task.
struct item_request {
  std::size_t device = 0;
  std::size_t task_size = 0;
  std::size_t left = 0;       ///< Indices in the stretch that the item is cut from.
  double weight = 0;          ///< The device's part of the split, from 0 to 1.
  std::size_t suggested = 0;  ///< The size that yoke would choose from its timings.
};

/// Decides how split tasks are shared out. Sizes are then fitted to the task's alignment and the device's memory.
template <class P>
concept policy = std::copy_constructible<P> && requires(const P& p, std::size_t devices, const item_request& request) {
  { p.rules(devices) } -> std::convertible_to<policy_rules>;
  { p.item_size(request) } -> std::convertible_to<std::size_t>;
};

namespace policies {

/// The default: shares by learnt capacity, items sized in time, stealing, and feedback after each epoch.
struct adaptive {
  policy_rules parts;

  [[nodiscard]] policy_rules rules(std::size_t /*devices*/) const { return parts; }
  [[nodiscard]] static std::size_t item_size(const item_request& request) { return request.suggested; }
};

/// One item for each device, in proportion to fixed weights.
struct static_weighted {
  std::vector<double> weights;

  [[nodiscard]] policy_rules rules(std::size_t /*devices*/) const {
    return {.weights = weights, .steal = false, .retune = false, .tune_streams = false};
  }
  [[nodiscard]] static std::size_t item_size(const item_request& request) { return request.left; }
};

/// One item of equal size for each device.
struct even {
  [[nodiscard]] static policy_rules rules(std::size_t devices) {
    return static_weighted{std::vector<double>(devices, 1.0)}.rules(devices);
  }
  [[nodiscard]] static std::size_t item_size(const item_request& request) { return request.left; }
};

/// A free device takes the next of `chunks` equal items.
struct dynamic_chunks {
  std::size_t chunks = 128;

  [[nodiscard]] policy_rules rules(std::size_t /*devices*/) const {
    if (chunks == 0) throw error("dynamic_chunks needs at least one chunk");
    const std::vector<double> none;  // With {} in its place, nvcc hands clang a form that it warns of.
    return {.weights = none, .shared_queue = true, .steal = false, .retune = false, .tune_streams = false};
  }
  [[nodiscard]] std::size_t item_size(const item_request& request) const {
    return (request.task_size - 1) / chunks + 1;
  }
};

/// A free device takes a part of what is left, in proportion to its weight, so items shrink towards the end.
struct weighted_guided {
  std::vector<double> weights;

  [[nodiscard]] policy_rules rules(std::size_t /*devices*/) const {
    return {.weights = weights, .shared_queue = true, .steal = false, .retune = false, .tune_streams = false};
  }
  [[nodiscard]] static std::size_t item_size(const item_request& request) {
    // A quarter, because a GPU holds two items at once and half of the work should stay unclaimed.
    const std::size_t basis = std::max(request.left / 4, request.task_size / 256);
    return static_cast<std::size_t>(request.weight * static_cast<double>(basis));
  }
};

/// Every epoch starts from the even split, and stealing does the rest.
struct stealing {
  [[nodiscard]] static policy_rules rules(std::size_t devices) {
    return {.weights = std::vector<double>(devices, 1.0), .retune = false, .tune_streams = false};
  }
  [[nodiscard]] static std::size_t item_size(const item_request& request) { return request.suggested; }
};

}  // namespace policies
}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
