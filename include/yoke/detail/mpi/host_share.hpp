#pragma once

#include <sched.h>

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/process/cpu_quota.hpp>
#include <yoke/detail/runtime/entry_points.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace yoke::detail {

/// Gives each thing to one of the ranks that see it: the one that has fewest so far. Those that few ranks see go first.
/// Returns what `rank` gets.
inline std::set<std::string> deal_out(const std::vector<std::vector<std::string>>& seen, std::size_t rank) {
  std::map<std::string, std::vector<std::size_t>> seers;
  for (std::size_t each = 0; each < seen.size(); ++each) {
    for (const std::string& thing : seen[each]) seers[thing].push_back(each);
  }
  std::multimap<std::size_t, std::string> scarcest_first;
  for (const auto& [thing, ranks] : seers) scarcest_first.emplace(ranks.size(), thing);

  std::vector<std::size_t> counts(seen.size());
  std::set<std::string> own;
  for (const auto& [count, thing] : scarcest_first) {
    const std::size_t taker = std::ranges::min(seers[thing], {}, [&](std::size_t each) { return counts[each]; });
    ++counts[taker];
    if (taker == rank) own.insert(thing);
  }
  return own;
}

inline std::vector<std::string> visible_cores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  std::vector<std::string> cores;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return cores;
  for (std::size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(std::to_string(core));
  }
  return cores;
}

/// Ranks in one control group share its quota.
inline std::size_t share_of_quota(const communicator& neighbours, const cpu_quota& quota) {
  const std::vector<std::string> own{quota.group};
  return quota.cores / static_cast<std::size_t>(std::ranges::count(neighbours.all_gather(own), own));
}

/// This rank's part of its host's GPUs and cores. GPUs go by UUID, so that it also holds where the launcher has already
/// shown each rank different ones.
inline std::vector<device_descriptor> share_of_host(const communicator& ranks, const gpu_discovery& discovered) {
  MPI_Comm on_host = MPI_COMM_NULL;
  check_mpi(MPI_Comm_split_type(ranks.handle(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &on_host));
  const communicator neighbours(on_host);
  MPI_Comm_free(&on_host);

  std::vector<std::string> uuids;
  uuids.reserve(discovered.usable.size());
  for (const device_descriptor& gpu : discovered.usable) uuids.push_back(gpu.identity);
  const std::set<std::string> own_gpus = deal_out(neighbours.all_gather(uuids), neighbours.rank());
  const std::vector<std::string> visible = visible_cores();
  const std::size_t own_cores = deal_out(neighbours.all_gather(visible), neighbours.rank()).size();

  std::vector<device_descriptor> own;
  for (const device_descriptor& gpu : discovered.usable) {
    if (own_gpus.contains(gpu.identity)) own.push_back(gpu);
  }
  const std::size_t cores = std::min(visible.empty() ? count_usable_cores() / neighbours.size() : own_cores,
                                     share_of_quota(neighbours, cpu_quota()));
  own.push_back(describe_host(cores > own.size() ? cores - own.size() : 1));
  return own;
}

}  // namespace yoke::detail
