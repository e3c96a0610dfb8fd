#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "conformance/program_graph.hpp"
#include "conformance/serial_run.hpp"
#include "virtual_world.hpp"

namespace seeded {

using conformance::word;
using conformance::words;

/// What is excused by what has happened.
struct allowances {
  /// What they overwrite may hold anything, and other elements are as they were at some point of them.
  std::size_t unfinished_epochs = 0;
  bool lost_data = false;     ///< Reading may throw.
  bool partial_sums = false;  ///< A stop has merged them.
};

/// A random program's graph, and beside it the plain loops that judge it.
class checked_program {
 public:
  explicit checked_program(const conformance::program& plan) : plan_(&plan), parallel_(plan), serial_(plan) {}

  [[nodiscard]] const yoke::graph& graph() const { return parallel_.graph; }
  [[nodiscard]] std::size_t losses() const { return losses_; }

  void count_epochs(std::size_t epochs) { serial_.run(epochs); }

  /// An epoch that was stopped must have had exactly the effects of the indices that ran.
  void count_stopped_epoch(const std::vector<ran_part>& parts) {
    constexpr std::string_view prefix = "step ";
    conformance::run_counts counts;
    for (const conformance::step& each : serial_.steps()) counts.emplace_back(each.size + 1);
    for (const auto& [job, indices] : parts) {
      if (!job->name.starts_with(prefix) || job->merges) continue;
      std::vector<std::size_t>& times = counts.at(std::stoul(job->name.substr(prefix.size())));
      const std::size_t size = times.size() - 1;
      const yoke::range unsplit = job->internal ? yoke::range{size, size + 1} : yoke::range{0, size};
      const yoke::range done = job->split ? indices : unsplit;
      for (std::size_t i = done.begin; i < done.end; ++i) ++times[i];
    }
    require(serial_.run_partly(std::move(counts)), "an index ran though a stop had skipped one that it needs");
  }

  /// Compares everything. Then both go on from what the graph has, with whatever was lost written anew.
  void compare_all(allowances excused, digest& record) {
    const history past = next_epochs(excused.unfinished_epochs);
    for (std::size_t i = 0; i < serial_.buffers.size(); ++i) {
      const auto& buffer = parallel_.buffers[i];
      const auto found = unless_lost(excused, [&] { return buffer.read(); });
      if (!found) {
        yoke::detail::handles::state(buffer)->replace_contents(serial_.buffers[i].data());
        continue;
      }
      if (!is_excused(i, excused)) compare(*found, past.buffers[i], "buffer", i);
      serial_.buffers[i].assign(found->begin(), found->end());
      record.add(found->back());
    }
    words scalars = serial_.scalars;
    for (std::size_t i = 0; i < scalars.size(); ++i) {
      const auto found = unless_lost(excused, [&] { return parallel_.scalars[i].get(); });
      if (found) {
        scalars[i] = *found;
      } else {
        parallel_.scalars[i].set(scalars[i]);
      }
    }
    if (excused.unfinished_epochs == 0) compare(scalars, past.scalars, "scalars", 0);
    serial_.scalars = scalars;
  }

  /// What the user does between runs. Data that it does not touch stays on the devices.
  void act_out(const conformance::program_run& run) {
    using conformance::interlude;
    const auto& buffer = parallel_.buffers[run.buffer];
    words& expected = serial_.buffers[run.buffer];
    const std::size_t partner = (run.buffer + 1) % plan_->grids();
    if (run.then == interlude::read) compare(buffer.read(), {expected}, "buffer", run.buffer);
    if (run.then == interlude::write) buffer.write()[expected.size() / 2] = expected[expected.size() / 2] = run.epochs;
    if (const auto change = run.then == interlude::resize ? plan_->resizing(run) : std::nullopt) {
      parallel_.nodes[change->first].resize(change->second);
      serial_.resize(change->first, change->second);
    }
    if (run.then != interlude::swap) return;
    yoke::swap_contents(buffer, parallel_.buffers[partner]);
    std::swap(expected, serial_.buffers[partner]);
  }

 private:
  /// The versions that each has had.
  struct history {
    std::vector<std::vector<words>> buffers;
    std::vector<words> scalars;
  };

  [[nodiscard]] history present() const {
    history made{{}, {serial_.scalars}};
    for (const words& each : serial_.buffers) made.buffers.push_back({each});
    return made;
  }

  [[nodiscard]] history next_epochs(std::size_t count) const {
    history made = present();
    if (count == 0) return made;
    conformance::serial_run ahead = serial_;
    ahead.after_step = [&](const conformance::step& done) {
      made.buffers[done.target].push_back(ahead.buffers[done.target]);
      made.scalars.push_back(ahead.scalars);
    };
    ahead.run(count);
    return made;
  }

  [[nodiscard]] bool is_excused(std::size_t buffer, allowances excused) const {
    return excused.unfinished_epochs > 0 && std::ranges::any_of(plan_->steps, [&](const conformance::step& each) {
             const bool is_partial = excused.partial_sums && each.kind == conformance::step_kind::accumulate;
             return each.target == buffer && each.kind != conformance::step_kind::reduce &&
                    (!each.keeps_target || is_partial);
           });
  }

  template <class Read>
  auto unless_lost(allowances excused, Read read) -> std::optional<decltype(read())> {
    try {
      return read();
    } catch (const yoke::error&) {
      require(excused.lost_data, "data was lost though no device failed");
      ++losses_;
      return std::nullopt;
    }
  }

  static void compare(std::span<const word> found, const std::vector<words>& versions, const std::string& what,
                      std::size_t which) {
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (std::ranges::any_of(versions, [&](const words& version) { return version[i] == found[i]; })) continue;
      throw violation("a wrong result in " + what + " " + std::to_string(which) + ", at " + std::to_string(i));
    }
  }

  const conformance::program* plan_;
  conformance::program_graph parallel_;
  conformance::serial_run serial_;
  std::size_t losses_ = 0;
};

}  // namespace seeded
