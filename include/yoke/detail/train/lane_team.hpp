#pragma once

#include <yoke/detail/process/fork_join.hpp>
#include <yoke/detail/sync/body_scope.hpp>
#include <yoke/detail/train/host_kernels.hpp>
#include <yoke/range.hpp>

#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace yoke::detail {

/// The threads of a CPU device. Each adds up one equal chunk of the device's samples, because a kernel's fixed cost is
/// a pass over all the parameters.
class lane_team {
 public:
  explicit lane_team(std::size_t threads) : threads_(threads), arena_(static_cast<int>(threads)) {}

  /// `total` becomes the sum of what each add(samples, lane, sums) adds to its zeroed sums.
  template <class Add>
  void sum(std::size_t samples, std::span<float> total, Add add) {
    const std::size_t lanes = std::min(threads_, samples);
    own_sums_.resize((threads_ - 1) * total.size());
    const auto sums_of = [&](std::size_t lane) {
      return lane == 0 ? total : std::span(own_sums_).subspan((lane - 1) * total.size(), total.size());
    };
    const run_origin* const owner = body_owner;
    spread(lanes, [&](std::size_t lane) {
      // The other threads are in the body too, or a kernel that reads a buffer would wait for its own run.
      std::optional<body_scope> inside;
      if (body_owner != owner) inside.emplace(*owner, nullptr);
      std::ranges::fill(sums_of(lane), 0.0F);
      const range own{samples * lane / lanes, samples * (lane + 1) / lanes};
      tbb::this_task_arena::isolate([&] { add(own, lane, sums_of(lane).data()); });
    });
    if (lanes < 2) return;
    const std::size_t blocks = divide_up(total.size(), block_floats);
    const std::size_t parts = std::min(blocks, 4 * threads_);
    spread(parts, [&](std::size_t part) {
      for (std::size_t block = blocks * part / parts; block < blocks * (part + 1) / parts; ++block) {
        const std::size_t end = std::min((block + 1) * block_floats, total.size());
        for (std::size_t lane = 1; lane < lanes; ++lane) {
          const std::span<const float> own = sums_of(lane);
          for (std::size_t i = block * block_floats; i < end; ++i) total[i] += own[i];
        }
      }
    });
  }

 private:
  template <class Body>
  void spread(std::size_t count, Body body) {
    if (count == 1) {
      body(std::size_t{0});
      return;
    }
    fork_join(arena_, count, body);
  }

  std::size_t threads_;
  tbb::task_arena arena_;
  std::vector<float> own_sums_;
};

}  // namespace yoke::detail
