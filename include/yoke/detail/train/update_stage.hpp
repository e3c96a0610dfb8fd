#pragma once

#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/train/across_ranks.hpp>
#include <yoke/detail/train/device_roles.hpp>
#include <yoke/detail/train/host_kernels.hpp>
#include <yoke/detail/train/update_kernels.hpp>
#include <yoke/detail/tuning/training.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Squared norms of mean gradients.
struct gradient_norms {
  std::vector<double> parts;
  double whole = 0;
};

/// The serial part of a step. One device, the lead, combines the gradients and keeps the optimiser's state. Where none
/// can, the host does. Combining and applying are two graphs, so that a bad gradient is seen before it does harm.
class update_stage {
 public:
  update_stage(update_kernels kernels, std::vector<device_role> roles, const buffer<float>& parameters,
               const buffer<float>& sums)
      : kernels_(std::move(kernels)),
        roles_(std::move(roles)),
        parameters_(parameters),
        sums_(sums),
        row_samples_(sums.rows()),
        mean_(parameters.rows(), parameters.columns()),
        state_(kernels_.state_rows, sums.columns()) {}

  [[nodiscard]] const std::string& optimiser() const { return kernels_.name; }
  [[nodiscard]] const buffer<float>& state() const { return state_; }

  /// The fastest device of this step, or the lead so far. A new lead must be far ahead, since the state has to move to
  /// it.
  void choose_lead(std::span<const std::size_t> local_batches, std::span<const double> seconds) {
    const auto speed = [&](std::size_t device) {
      return static_cast<double>(local_batches[device]) / std::max(seconds[device], 1e-9);
    };
    std::optional<std::size_t> best;
    for (std::size_t device = 0; device < roles_.size(); ++device) {
      if (roles_[device].may_update && (!best || speed(device) > speed(*best))) best = device;
    }
    ++steps_outpaced_;
    if (!best || !lead_ || speed(*best) <= tuning::training::worthwhile_lead * speed(*lead_)) steps_outpaced_ = 0;
    if (!squares_ || steps_outpaced_ > patience) rebuild(best);
  }

  gradient_norms combine(executor& runner, std::span<const std::size_t> row_samples) {
    const without_traps quietly;  // A square that overflows is how a bad gradient is found.
    if (!std::ranges::equal(row_samples, row_samples_.read()))
      std::ranges::copy(row_samples, row_samples_.write().begin());
    runner.run(combining_);
    all_gather(runner, *squares_);
    gradient_norms norms{std::vector<double>(row_samples.size() + 1)};
    const std::span<const double> squares = squares_->read();
    for (std::size_t i = 0; i < squares.size(); ++i) norms.parts[i % norms.parts.size()] += squares[i];
    norms.whole = norms.parts.back();
    norms.parts.pop_back();
    for (std::size_t row = 0; row < row_samples.size(); ++row) {
      if (row_samples[row] > 0) norms.parts[row] /= static_cast<double>(row_samples[row] * row_samples[row]);
    }
    return norms;
  }

  void apply(executor& runner, const train::step_info& step) {
    step_.set(step);
    runner.run(applying_);
  }

 private:
  static constexpr std::size_t patience = 2;  // A survey of costs shrinks a part for one step at a time.
  static constexpr std::size_t gpu_blocks = 512;

  void rebuild(std::optional<std::size_t> lead) {
    lead_ = lead;
    steps_outpaced_ = 0;
    const bool on_gpu = lead && roles_[*lead].info.kind == device_kind::cuda;
    squares_.emplace(on_gpu ? std::min(gpu_blocks, divide_up(sums_.columns(), block_floats)) : 1, sums_.rows() + 1);
    if (on_gpu) {
      build(kernels_.combine_on_gpu, kernels_.step_on_gpu);
    } else {
      build(combine_on_host, kernels_.step_on_host);
    }
  }

  template <class Combine, class Step>
  void build(Combine combine, Step step) {
    combining_ =
        on_lead("combine gradients", combine, read(sums_), read(row_samples_), overwrite(mean_), overwrite(*squares_));
    applying_ =
        on_lead("optimiser step", std::move(step), read(step_), update(parameters_), read(mean_), update(state_));
  }

  template <class Body, class... Binders>
  [[nodiscard]] graph on_lead(const char* name, Body body, const typed_access<Binders>&... accesses) const {
    graph tasks;
    if (lead_) {
      tasks.task(name, accesses..., std::move(body)).only_on({*lead_});
    } else if constexpr (takes_chunk<Body, host_chunk, Binders...>) {
      const host_chunk all({{0, 1}, {}, roles_.size(), 0});
      tasks.host_task(name, accesses..., [=](typename Binders::argument... views) { body(all, views...); });
    }
    return tasks;
  }

  update_kernels kernels_;
  std::vector<device_role> roles_;
  buffer<float> parameters_;
  buffer<float> sums_;
  buffer<std::size_t> row_samples_;
  buffer<float> mean_;
  buffer<float> state_;
  std::optional<buffer<double>> squares_;
  scalar<train::step_info> step_;

  std::optional<std::size_t> lead_;
  std::size_t steps_outpaced_ = 0;
  graph combining_;
  graph applying_;
};

}  // namespace yoke::detail
