#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>
#include <yoke/detail/tuning/memory.hpp>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

// A device's home extents hold the rows of its shares, with slack so that borders can move a little.
namespace yoke::detail {

/// The rows of one buffer that some shares touch.
struct claim {
  std::size_t buffer = 0;
  range rows;
  bool divisible = true;  ///< False when every item needs all of them.
  bool sums = false;      ///< Partial sums or columns: as much memory of their own, and not the buffer's rows.
};

/// Adds what the tasks of a group touch when a device has `share`.
inline void add_claims(const schedule_context& context, const task_group& group, range share,
                       std::vector<claim>& claims) {
  for (const std::size_t id : group.tasks) {
    const task& job = context.job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (through.mode == access_mode::value) continue;
      claim next{context.graph.tasks[id].buffers[i], job.window(through, share), !through.map.same_for_all(),
                 through.mode == access_mode::accumulate};
      if (through.map.is_transposed()) {
        const std::size_t row_bytes = std::max<std::size_t>(through.buffer->row_bytes(), 1);
        next = {next.buffer, {0, divide_up(job.window_bytes(through, share), row_bytes)}, true, true};
      }
      if (wraps(next.rows, through.buffer->rows())) {  // The rows at the seam get small extents of their own.
        next.rows =
            mapping{mapping::rule::halo, through.map.reach, {}, {}, through.map.shift}(share, through.buffer->rows());
      }
      const auto known =
          std::ranges::find_if(claims, [&](const claim& other) { return other.buffer == next.buffer && !other.sums; });
      if (next.sums || known == claims.end()) {
        claims.push_back(next);
      } else {
        known->rows = hull(known->rows, next.rows);
        known->divisible = known->divisible && next.divisible;
      }
    }
  }
}

struct memory_demand {
  double whole = 0;
  double divisible = 0;

  memory_demand(double whole_bytes, double divisible_bytes) : whole(whole_bytes), divisible(divisible_bytes) {}

  memory_demand(const schedule_context& context, std::span<const claim> claims) {
    for (const claim& each : claims) {
      (each.divisible ? divisible : whole) +=
          static_cast<double>(context.graph.buffers[each.buffer].data->bytes_of(each.rows));
    }
  }

  [[nodiscard]] double total() const { return whole + divisible; }

  /// The memory left over, as a part of this.
  [[nodiscard]] double headroom(double budget) const { return std::max(0.0, budget / std::max(total(), 1.0) - 1); }

  /// The part of the divisible rows that stays on a device with that budget.
  [[nodiscard]] double resident(double budget) const {
    if (total() <= budget) return 1;
    const double left = std::max(0.0, budget - whole);
    return divisible > 0 ? (left - streaming_bytes(left)) / divisible : 0;
  }
};

/// Whether an extent is close enough to the home that `rows` would get. A new one would have to be filled.
/// `headroom` is the memory left over, as a part of what the shares need.
inline bool home_will_do(range home, range rows, double resident, double headroom) {
  const double size = static_cast<double>(home.size()) / static_cast<double>(rows.size());
  const double useful = static_cast<double>(intersection(home, rows).size()) / static_cast<double>(rows.size());
  if (resident < 1)
    return size <= resident * tuning::home::largest_resident && useful >= resident * tuning::home::least_useful;
  return size <= 1 + std::min(tuning::home::excess_of_headroom * headroom, 1.0) && contains(home, rows);
}

inline void set_home(replica& at, const storage& buffer, range rows, double resident, double headroom) {
  const auto scaled = [&](double factor) {
    return static_cast<std::size_t>(static_cast<double>(rows.size()) * factor);
  };
  const std::size_t slack = scaled(std::min(tuning::home::slack_of_headroom * headroom, tuning::home::slack));
  const range wanted = resident < 1
                           ? range{rows.end - scaled(resident), rows.end}
                           : range{rows.begin - std::min(rows.begin, slack), std::min(buffer.rows(), rows.end + slack)};
  at.home = wanted;
  for (const auto& place : at.extents) {
    if (!place->home) continue;
    place->home = !rows.empty() && home_will_do(place->window, rows, resident, headroom);
    if (place->home) at.home = place->window;
  }
}

/// Which rows a device is to hold.
struct home_choice {
  std::vector<claim> claims;  ///< In the order of the buffers, and then the partial sums.
  double resident = 1;        ///< The part of the divisible rows that stays in its memory.
  double headroom = 0;        ///< The memory left over, as a part of what the shares need.
};

/// For a device with a memory, under the present shares or `later` ones. `choice` is an argument so that its capacity
/// is kept.
inline void choose_homes(const schedule_context& context, std::size_t device, home_choice& choice,
                         const placement* later = nullptr) {
  choice.claims.clear();
  for (std::size_t number = 0; number < context.layout.groups.size(); ++number) {
    const task_group& group = context.layout.groups[number];
    const range share = (later != nullptr ? later->shares[number] : group.shares)[device];
    if (!context.rules().shared_queue && !share.empty()) add_claims(context, group, share, choice.claims);
  }
  const device_memory* const memory = context.device(device).traits.memory.get();
  std::erase_if(choice.claims, [&context, memory](const claim& each) {
    return !each.sums && context.graph.buffers[each.buffer].data->is_lent_in(memory);
  });
  const memory_demand demand(context, choice.claims);
  const auto budget = static_cast<double>(context.device(device).traits.memory->budget());
  choice.resident = demand.resident(budget);
  choice.headroom = demand.headroom(budget);
  std::ranges::sort(choice.claims, {}, [](const claim& each) { return std::pair(each.sums, each.buffer); });
}

/// Tells each replica on the device which rows to hold. The extents are allocated when an item first needs them.
inline void apply_homes(schedule_context& context, std::size_t device, const home_choice& choice) {
  device_state& state = context.device(device);
  state.resident = choice.resident;
  std::size_t set_aside = 0;
  auto next = choice.claims.begin();
  for (std::size_t i = 0; i < context.graph.buffers.size(); ++i) {
    const claim wanted = next != choice.claims.end() && !next->sums && next->buffer == i ? *next++ : claim{};
    storage& buffer = *context.graph.buffers[i].data;
    replica* at = wanted.rows.empty() ? buffer.find_replica(state.traits.memory.get())
                                      : &buffer.replica_on(state.traits.memory, device);
    if (at == nullptr || at->lent != nullptr) continue;
    set_home(*at, buffer, wanted.rows, wanted.divisible ? choice.resident : 1, choice.headroom);
    set_aside += buffer.bytes_of(at->home);
  }
  state.spare_bytes = state.traits.memory->budget() - std::min(set_aside, state.traits.memory->budget());
}

}  // namespace yoke::detail
