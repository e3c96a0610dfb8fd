#pragma once

#include <yoke/detail/mpi/host_rows.hpp>
#include <yoke/detail/mpi/local_graph.hpp>
#include <yoke/detail/mpi/rank_splits.hpp>
#include <yoke/detail/mpi/stage_plan.hpp>
#include <yoke/detail/mpi/transport.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// One graph on the ranks of one executor, until it changes.
class spread_graph {
 public:
  /// A split stage runs its inner indices while messages are on their way, and then the borders, which needed them.
  struct local_work {
    local_graph inner;
    local_graph border;

    local_work(const local_graph::setting& context, bool minor)
        : inner(context, minor), border(context, true, " (border)") {}
  };

  std::shared_ptr<const task_graph> whole;
  stage_plan route;
  std::vector<split> shares;      ///< By cut.
  std::deque<local_work> locals;  ///< By stage.
  rank_sums sums;
  /// Since the last epoch, so some rows are about to change ranks.
  bool borders_moved = true;
  std::set<std::size_t> moved_cuts;  ///< The same, for the report, which leaves out the first split.
  std::size_t epochs = 0;

  spread_graph(const graph_state& source, const global_devices& everyone, std::size_t rank)
      : whole(source.compiled), route(*whole, source.precedences, everyone), source_(&source) {
    for (const planned_buffer& each : whole->buffers) refuse_lent_extent(*each.data);
    for (const stage& each : route.stages)
      locals.emplace_back(local_graph::setting{&source, &everyone, rank, &sums}, each.what != stage::kind::split);
    shares.resize(route.cuts.size());
    borders_.resize(route.cuts.size());
  }

  [[nodiscard]] const task& job(std::size_t id) const { return *whole->tasks[id].job; }

  [[nodiscard]] bool is_pinned() const { return std::ranges::any_of(borders_, &rank_splits::borders::pinned); }

  /// Before each epoch, since another graph may have moved them.
  void follow_borders(const rank_splits& splits) {
    for (std::size_t i = 0; i < shares.size(); ++i) {
      borders_[i] = splits.find(route.cuts[i]);
      split now = split_by_weight(route.cuts[i].size, route.cuts[i].grain, borders_[i]->weights);
      if (now == shares[i]) continue;
      if (epochs > 0) moved_cuts.insert(i);
      shares[i] = std::move(now);
      borders_moved = true;
      windows_hash_.reset();
    }
  }

  /// Once the ranks have agreed on the graph. One that they refuse must leave no trace.
  void keep_borders(rank_splits& splits) const {
    for (std::size_t i = 0; i < shares.size(); ++i) splits.keep(route.cuts[i], borders_[i]);
  }

  [[nodiscard]] std::vector<rank_splits::timing> blank_timings() const {
    std::vector<rank_splits::timing> all;
    all.reserve(shares.size());
    for (std::size_t i = 0; i < shares.size(); ++i) all.push_back({&route.cuts[i], borders_[i].get(), shares[i]});
    return all;
  }

  /// By buffer. A difference is reported once, since the program could never make the counts alike again.
  [[nodiscard]] std::vector<std::size_t> take_rewrites() const {
    std::vector<std::size_t> counts;
    counts.reserve(whole->buffers.size());
    for (const planned_buffer& each : whole->buffers)
      counts.push_back(std::exchange(shared_storage::of(*each.data).rewrites, 0));
    return counts;
  }

  /// Everything that decides which messages an epoch has, but for `borders_moved`.
  void describe(fingerprint& print, const transport& rows, const std::vector<std::size_t>& rewrites) {
    add_once(tasks_hash_, print, [this](fingerprint& into) { describe_tasks(into); });
    add_once(windows_hash_, print, [this](fingerprint& into) { describe_windows(into); });
    for (std::size_t i = 0; i < whole->buffers.size(); ++i) {
      const storage& buffer = *whole->buffers[i].data;
      rows.describe(shared_storage::of(*whole->buffers[i].data), rewrites[i], print, "the graph's buffer ", i + 1, " (",
                    buffer.rows(), " rows)");
    }
  }

 private:
  template <class Describe>
  static void add_once(std::optional<std::uint64_t>& known, fingerprint& print, Describe describe) {
    if (print.spelt()) {
      describe(print);
      return;
    }
    if (!known) {
      fingerprint own;
      describe(own);
      known = own.hash();
    }
    print.add(*known);
  }

  void describe_tasks(fingerprint& print) const {
    constexpr std::array<std::string_view, 5> verbs{"read", "update", "overwrite", "accumulate into", "read"};
    constexpr std::array<std::string_view, 6> joins{"", " least", " greatest", " and-ed", " or-ed", " xor-ed"};
    for (std::size_t id = 0; id < whole->tasks.size(); ++id) {
      const task& each = job(id);
      const auto add = [&](const auto&... words) { print.add("has task \"", each.name, "\" ", words...); };
      add(each.split ? "of size " : "unsplit, of size ", each.size, " x ", each.columns,
          each.host_only ? " on the host" : "");
      add("in items of ", each.limits.min_item, " or more, aligned to ", each.limits.alignment);
      for (const std::size_t device : each.limits.devices) add("limited to device ", device);
      for (const double ratio : each.limits.ratios)
        add("pinned to a ratio with the bits ", std::bit_cast<std::uint64_t>(ratio));
      if (each.opens) add("round ", each.opens->reach, " tasks, for ", each.opens->passes.value_or(1), " passes");
      for (std::size_t i = 0; i < each.accesses.size(); ++i) {
        const access& through = each.accesses[i];
        const range rows = each.declared_window(through, each.indices());
        add(verbs[static_cast<std::size_t>(through.mode)], through.keeps_old_sums ? " and keep" : "",
            through.sums_are_real ? " real" : "", joins[static_cast<std::size_t>(through.joins)], " rows ", rows.begin,
            " to ", rows.end, " of the graph's buffer ", whole->tasks[id].buffers[i] + 1, " (", through.buffer->rows(),
            " rows of ", through.buffer->row_bytes(), through.buffer->borrowed() ? " borrowed" : "",
            " bytes) by mapper ", static_cast<std::size_t>(through.map.kind), " with reach ", through.map.reach);
      }
    }
    for (const auto& [earlier, later] : source_->precedences)
      print.add("has task \"", job(earlier).name, "\" (", earlier, ") precede \"", job(later).name, "\" (", later, ")");
  }

  /// This also finds a mapper that leaves its buffer, before any message is on its way.
  void describe_windows(fingerprint& print) const {
    for (const stage& each : route.stages) {
      if (each.what != stage::kind::split) continue;
      for (const std::size_t id : each.tasks) {
        for (const range share : shares[each.cut]) {
          print.add("gives a rank the indices of task \"", job(id).name, "\" up to ", share.end);
          for (const access& through : job(id).accesses) {
            if (through.map.kind != mapping::rule::custom) continue;
            const range rows = job(id).window(through, share);
            print.add("maps those of task \"", job(id).name, "\" to rows ", rows.begin, " to ", rows.end);
          }
        }
      }
    }
  }

  const graph_state* source_;
  std::vector<rank_splits::handle> borders_;
  std::optional<std::uint64_t> tasks_hash_;
  std::optional<std::uint64_t> windows_hash_;
};

}  // namespace yoke::detail
