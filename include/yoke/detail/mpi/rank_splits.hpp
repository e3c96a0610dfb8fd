#pragma once

#include <yoke/detail/control/rank_balancer.hpp>
#include <yoke/detail/control/split.hpp>
#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/stage_plan.hpp>

#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace yoke::detail {

/// How the ranks divide tasks. Tasks of one size have the same borders in every graph, so that their data stays put.
/// Rank 0 alone decides, since another host's arithmetic might round differently.
class rank_splits {
 public:
  struct borders {
    std::vector<double> weights;
    std::size_t grain = 1;
    bool pinned = false;
    rank_balancer control;
  };
  using handle = std::shared_ptr<borders>;

  std::map<rank_cut::key_type, handle> known;

  /// `ratios` are the user's for every task, or empty.
  rank_splits(const communicator& ranks, std::vector<double> guessed, std::vector<double> ratios)
      : ranks_(&ranks), guessed_(std::move(guessed)), ratios_(std::move(ratios)), latest_(guessed_) {}

  /// They count for later graphs only once they are kept.
  [[nodiscard]] handle find(const rank_cut& cut) const {
    if (const auto found = known.find(cut.key()); found != known.end()) return found->second;
    return std::make_shared<borders>(
        borders{first_weights(cut), 1, cut.pinned || !ratios_.empty(), rank_balancer(cut.first_weights)});
  }

  void keep(const rank_cut& cut, const handle& used) {
    constexpr std::size_t most_kept = 1024;
    if (known.size() > most_kept) known.clear();
    known[cut.key()] = used;
    used->grain = cut.grain;
  }

  /// Of a task that had one index for each of so many rows.
  [[nodiscard]] split shares_of(std::size_t rows) const {
    const auto found = known.find({rows, guessed_, false});
    if (found != known.end()) return split_by_weight(rows, found->second->grain, found->second->weights);
    return split_by_weight(rows, 1, ratios_.empty() ? latest_ : ratios_);
  }

  struct timing {
    const rank_cut* cut = nullptr;
    borders* at = nullptr;
    std::span<const range> shares;
    double seconds = 0;  ///< On this rank, without waiting for others.
  };

  /// Sends the timings of an epoch to rank 0. True there when it has moved a border: all must then call announce().
  bool retune(std::span<const timing> last, bool usable, double horizon) {
    std::vector<double> own;
    for (const timing& each : last) own.push_back(usable ? each.seconds : -1);
    const std::vector<double> all = ranks_->gather(own);
    if (ranks_->rank() != 0 || std::ranges::min(all) < 0) return false;

    constexpr double network_bytes_per_second = 1e9;
    constexpr double telling_seconds = 1e-3;
    bool moved = false;
    double heaviest = telling_seconds;
    for (std::size_t i = 0; i < last.size(); ++i) {
      const auto& [cut, at, shares, own_seconds] = last[i];
      if (at->pinned) continue;
      std::vector<double> seconds(ranks_->size());
      for (std::size_t rank = 0; rank < seconds.size(); ++rank) seconds[rank] = all[rank * last.size() + i];
      const double bytes_each = static_cast<double>(cut->bytes) / static_cast<double>(cut->size);
      auto weights = at->control.observe({shares, seconds, cut->grain, bytes_each / network_bytes_per_second, horizon});
      if (weights.empty()) continue;
      const bool of_every_rank = cut->first_weights == guessed_ && std::ranges::min(weights) > 0;
      if (of_every_rank && std::ranges::max(seconds) > heaviest) {
        heaviest = std::ranges::max(seconds);
        latest_ = weights;
      }
      at->weights = std::move(weights);
      moved = true;
    }
    return moved;
  }

  void announce(std::span<const timing> last) {
    for (const timing& each : last) ranks_->broadcast(std::as_writable_bytes(std::span(each.at->weights)), 0);
    ranks_->broadcast(std::as_writable_bytes(std::span(latest_)), 0);
  }

 private:
  [[nodiscard]] std::vector<double> first_weights(const rank_cut& cut) const {
    if (cut.pinned) return cut.first_weights;
    if (ratios_.empty()) return cut.first_weights == guessed_ ? latest_ : cut.first_weights;
    std::vector<double> allowed = ratios_;
    for (std::size_t rank = 0; rank < allowed.size(); ++rank) allowed[rank] *= cut.first_weights[rank] > 0 ? 1 : 0;
    return std::ranges::max(allowed) > 0 ? allowed : cut.first_weights;
  }

  const communicator* ranks_;
  std::vector<double> guessed_;
  std::vector<double> ratios_;
  std::vector<double> latest_;  // Of the last heavy task to move, as the first guess for a new size.
};

}  // namespace yoke::detail
