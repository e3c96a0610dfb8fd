#pragma once

#include <yoke/detail/schedule/schedule_context.hpp>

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
  bool sums = false;      ///< Partial sums: memory of their own, and not the buffer's rows.
};

/// Adds what the tasks of a group touch when a device has `share`.
inline void add_claims(const schedule_context& work, const task_group& group, range share, std::vector<claim>& claims) {
  for (const std::size_t id : group.tasks) {
    const task& job = work.job(id);
    for (std::size_t i = 0; i < job.accesses.size(); ++i) {
      const access& through = job.accesses[i];
      if (through.mode == access_mode::value) continue;
      claim next{work.graph.tasks[id].buffers[i], job.window(through, share), !through.map.same_for_all(),
                 through.mode == access_mode::accumulate};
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

  memory_demand(const schedule_context& work, std::span<const claim> claims) {
    for (const claim& each : claims) {
      (each.divisible ? divisible : whole) +=
          static_cast<double>(work.graph.buffers[each.buffer].data->bytes_of(each.rows));
    }
  }

  [[nodiscard]] double total() const { return whole + divisible; }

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
  if (resident < 1) return size <= resident * 1.05 && useful >= resident * 0.9;
  return size <= 1 + std::min(headroom / 2, 1.0) && contains(home, rows);
}

inline void set_home(replica& at, const storage& buffer, range rows, double resident, double headroom) {
  const auto scaled = [&](double factor) {
    return static_cast<std::size_t>(static_cast<double>(rows.size()) * factor);
  };
  const std::size_t slack = scaled(std::min(headroom / 4, 1.0 / 16));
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

inline void list_claims_of(const schedule_context& work, std::size_t device, std::vector<claim>& claims) {
  claims.clear();
  if (work.rules().shared_queue) return;
  for (const task_group& group : work.fit.groups) {
    if (!group.shares[device].empty()) add_claims(work, group, group.shares[device], claims);
  }
}

inline bool needs_homes(const schedule_context& work, const device_state& state) {
  return state.has_memory() && (!work.graph.keeps_homes || state.spare_bytes == 0);
}

/// Tells each replica which rows to hold. The extents are allocated when an item first needs them.
/// Every epoch does this, since other graphs, or swap_contents, may have touched the sites.
inline void assign_homes(const schedule_context& work, std::vector<claim>& claims) {
  for (std::size_t device = 0; device < work.devices(); ++device) {
    device_state& state = work.host.devices[device];
    if (!needs_homes(work, state)) continue;
    list_claims_of(work, device, claims);
    const memory_demand demand(work, claims);
    const auto budget = static_cast<double>(state.traits.memory->budget());
    const double resident = state.resident = demand.resident(budget);
    const double headroom = std::max(0.0, budget / std::max(demand.total(), 1.0) - 1);

    std::size_t set_aside = 0;
    std::ranges::sort(claims, {}, [](const claim& each) { return std::pair(each.sums, each.buffer); });
    auto next = claims.begin();
    for (std::size_t i = 0; i < work.graph.buffers.size(); ++i) {
      const claim wanted = next != claims.end() && !next->sums && next->buffer == i ? *next++ : claim{};
      storage& buffer = *work.graph.buffers[i].data;
      replica* at = wanted.rows.empty() ? buffer.find_replica(state.traits.memory.get())
                                        : &buffer.replica_on(state.traits.memory, device);
      if (at == nullptr) continue;
      set_home(*at, buffer, wanted.rows, wanted.divisible ? resident : 1, headroom);
      set_aside += buffer.bytes_of(at->home);
    }
    state.spare_bytes = state.traits.memory->budget() - std::min(set_aside, state.traits.memory->budget());
  }
}

}  // namespace yoke::detail
