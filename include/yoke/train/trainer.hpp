#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/io/replace_file.hpp>
#include <yoke/detail/train/across_ranks.hpp>
#include <yoke/detail/train/checkpoint.hpp>
#include <yoke/detail/train/device_roles.hpp>
#include <yoke/detail/train/gradient_stage.hpp>
#include <yoke/detail/train/gradient_task.hpp>
#include <yoke/detail/train/sample_order.hpp>
#include <yoke/detail/train/update_kernels.hpp>
#include <yoke/detail/train/update_stage.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/train/batch_controller.hpp>
#include <yoke/train/optimisers.hpp>
#include <yoke/train/progress.hpp>
#include <yoke/yoke.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace yoke::train {

struct options {
  double learning_rate = 1e-3;  ///< For the base batch.
  batch_options batch;
  std::uint64_t seed = 0;         ///< Of the order of samples.
  std::size_t scratch_bytes = 0;  ///< What the kernel needs for each sample, which bounds a device's part.
  /// A step whose gradient is not finite is skipped, with its samples, unless so many have just been: then it is an
  /// error.
  std::size_t most_skips_in_a_row = 0;
};

/// Synchronous data-parallel training on an executor's devices. The executor must outlive it, and one thread at a time
/// may use it.
class trainer {
 public:
  /// Row i of each buffer of `data` belongs to sample i. The kernel adds the gradients of its chunk's samples:
  ///   kernel(host_chunk or cuda_chunk, view<const float> parameters, view<float> gradient, samples<T>...)
  /// The optimiser is an sgd, an adam or a custom_step.
  template <class... T, class Kernel, class Optimiser, class GpuKernels = detail::this_compilers_kernels>
  trainer(executor& runner, const buffer<float>& parameters, const std::tuple<buffer<T>...>& data, Kernel kernel,
          const Optimiser& optimiser, const options& chosen = {})
      : trainer(runner, parameters, chosen,
                std::apply(
                    [&](const auto&... each) { return detail::erase_gradient(std::move(kernel), parameters, each...); },
                    data),
                detail::erase_optimiser<GpuKernels>(optimiser)) {}

  trainer(const trainer&) = delete;
  trainer& operator=(const trainer&) = delete;
  ~trainer() = default;

  [[nodiscard]] const train::progress& progress() const { return progress_; }

  /// Trains until that many more passes are finished. One that has been begun counts.
  const train::progress& run(std::size_t passes) { return run_to_pass(progress_.passes + checked(passes)); }

  /// The same, counting the passes of earlier runs and of a checkpoint.
  const train::progress& run_to_pass(std::size_t passes) {
    if (progress_.passes >= checked(passes)) return progress_;
    return run_until([&](const train::progress& now) { return now.passes >= passes; });
  }

  /// Takes steps until `done`, which is called after each. It may use the parameters, the executor and this trainer.
  /// When a gradient is not finite and may not be skipped, or its kernel throws, the step is undone and the exception
  /// comes out.
  const train::progress& run_until(const std::function<bool(const train::progress&)>& done) {
    if (!done) throw error("trainer: run_until needs a predicate");
    // The steps are runs inside one that holds the buffers, or borrowed ones would be uploaded for each.
    runner_->run_until(holder_, [&] {
      do step();
      while (!detail::as_on_rank_zero(*runner_, done(progress_)));
      return true;
    });
    return progress_;
  }

  /// For the base batch, from the next step on.
  void set_learning_rate(double rate) {
    if (!detail::is_finite(rate) || rate < 0 || rate > std::numeric_limits<float>::max())
      throw error("trainer: the learning rate must be finite and not negative");
    learning_rate_ = rate;
  }

  /// Writes a checkpoint atomically. It replaces only another checkpoint, and never with values that are not finite.
  void save(const std::filesystem::path& file) const {
    detail::all_gather(*runner_, parameters_);
    detail::all_gather(*runner_, update_.state());
    detail::agree(*runner_, [&] {
      write_checkpoint(file);
      return "saves a checkpoint";
    });
  }

  /// Resumes from a checkpoint, with its seed, learning rate and base batch. Returns false when there is no such file.
  /// One that is damaged, or of another model, data set or optimiser, is an error and changes nothing.
  bool load(const std::filesystem::path& file) {
    std::optional<std::string> body;
    detail::checkpoint saved;
    batch_controller restored = controller_;
    detail::agree(*runner_, [&]() -> std::string {
      body = detail::read_checkpoint_body(file);
      if (!body) return "finds no checkpoint";
      saved = detail::decode_checkpoint(*body, file);
      try {
        check_match(saved);
        restored.load(saved.controller);
      } catch (const error& cause) {
        throw error(file.string() + ": " + cause.what());
      }
      return "finds a checkpoint of step " + std::to_string(saved.steps) + ", with parameters that hash to " +
             std::to_string(std::hash<std::string_view>{}(saved.parameters));
    });
    if (!body) return false;
    controller_ = std::move(restored);
    detail::handles::state(parameters_)->replace_contents(saved.parameters.data());
    detail::handles::state(update_.state())->replace_contents(saved.state.data());
    seed_ = saved.seed;
    learning_rate_ = saved.learning_rate;
    progress_ = {.steps = saved.steps,
                 .passes = saved.passes,
                 .position = saved.position,
                 .noise_scale = controller_.noise_scale()};
    shuffle();
    return true;
  }

 private:
  using clock = std::chrono::steady_clock;

  trainer(executor& runner, const buffer<float>& parameters, const options& chosen,
          const detail::gradient_kernel& kernel, const detail::update_kernels& optimiser)
      : trainer(runner, parameters, chosen, kernel, optimiser, roles(runner, parameters, chosen, kernel, optimiser)) {}

  trainer(executor& runner, const buffer<float>& parameters, const options& chosen,
          const detail::gradient_kernel& kernel, const detail::update_kernels& optimiser,
          const std::vector<detail::device_role>& roles)
      : runner_(&runner),
        parameters_(parameters),
        order_(kernel.samples),
        seed_(chosen.seed),
        most_skips_in_a_row_(chosen.most_skips_in_a_row),
        controller_(roles.size(), within(chosen.batch, roles, kernel.samples),
                    fixes_batch(chosen.batch) ? rate_scaling::none : optimiser.scaling),
        needs_noise_(!fixes_batch(chosen.batch)),
        gradients_(kernel, roles, size_of(parameters)),
        update_(optimiser, roles, parameters, gradients_.sums()) {
    set_learning_rate(chosen.learning_rate);
    shuffle();
    kernel.add_reader(holder_);
    holder_.host_task("parameters", read(parameters, rows(0, 0)), [](view<const float>) {});
  }

  static std::size_t checked(std::size_t passes) {
    if (passes > static_cast<std::size_t>(PTRDIFF_MAX)) throw error("the number of passes overflows; was it negative?");
    return passes;
  }

  static std::size_t size_of(const buffer<float>& values) { return values.rows() * values.columns(); }

  static std::vector<detail::device_role> roles(executor& runner, const buffer<float>& parameters,
                                                const options& chosen, const detail::gradient_kernel& kernel,
                                                const detail::update_kernels& optimiser) {
    if (size_of(parameters) == 0) throw error("trainer: there are no parameters");
    if (chosen.scratch_bytes > static_cast<std::size_t>(PTRDIFF_MAX)) throw error("trainer: scratch_bytes overflows");
    return detail::assign_roles(detail::all_devices(runner),
                                {.gradient_on_host = kernel.runs_on_host,
                                 .gradient_on_gpu = kernel.runs_on_gpu,
                                 .update_on_host = optimiser.step_on_host != nullptr,
                                 .update_on_gpu = optimiser.step_on_gpu != nullptr,
                                 .parameter_bytes = size_of(parameters) * sizeof(float),
                                 .state_rows = optimiser.state_rows,
                                 .samples = kernel.samples,
                                 .sample_bytes = kernel.sample_bytes,
                                 .scratch_bytes = chosen.scratch_bytes,
                                 .base_batch = std::min(detail::base_of(chosen.batch), kernel.samples)});
  }

  static bool fixes_batch(const batch_options& batch) {
    return batch.most == detail::base_of(batch) && (batch.least == 0 || batch.least == batch.most);
  }

  /// The user's bounds, cut to the data set and the devices' memories.
  static batch_options within(batch_options batch, const std::vector<detail::device_role>& roles, std::size_t samples) {
    batch = detail::settled(roles.size(), std::move(batch));
    for (std::size_t* bound : {&batch.base, &batch.least, &batch.most}) *bound = std::min(*bound, samples);
    for (std::size_t device = 0; device < roles.size(); ++device)
      batch.most_local[device] = std::min(batch.most_local[device], roles[device].most_samples);
    return batch;
  }

  static double seconds_since(clock::time_point start) {
    return std::chrono::duration<double>(clock::now() - start).count();
  }

  void shuffle() { detail::shuffle_samples(order_.write(), seed_, progress_.passes); }

  void step() {
    const auto started = clock::now();
    std::vector<std::size_t> local_batches =
        controller_.local_batches(detail::next_step_size(order_.rows() - progress_.position, controller_.batch()));
    detail::follow_rank_zero(*runner_, std::span(local_batches));
    const std::size_t batch = detail::total_of(local_batches);
    const double rate = learning_rate_ * controller_.rate_factor(batch);
    double controlling = seconds_since(started);

    const report work = gradients_.run(*runner_, order_, progress_.position, local_batches, needs_noise_);
    std::vector<double> device_seconds;
    for (const device_report& device : work.devices())
      device_seconds.push_back(device.busy_seconds + device.copy_seconds);
    update_.choose_lead(local_batches, device_seconds);
    const detail::gradient_norms norms = update_.combine(*runner_, gradients_.row_samples());
    if (const std::optional<std::string> fault = fault_of(norms, work)) {
      skip_or_refuse(batch, *fault);
      progress_.seconds += seconds_since(started);
      return;
    }
    update_.apply(*runner_, {progress_.steps + 1, batch, static_cast<float>(rate)});
    detail::all_gather(*runner_, parameters_);

    const auto applied = clock::now();
    controller_.observe_gradients(gradients_.row_samples(), norms.parts, norms.whole);
    controller_.observe_times(local_batches, device_seconds, detail::as_on_rank_zero(*runner_, seconds_since(started)));
    controlling += seconds_since(applied);

    advance(std::move(local_batches));
    progress_.learning_rate = rate;
    progress_.gradient_norm = std::sqrt(norms.whole);
    progress_.controller_seconds += controlling;
    progress_.seconds += seconds_since(started);
  }

  /// Every rank has the same norms, and so finds the same.
  [[nodiscard]] std::optional<std::string> fault_of(const detail::gradient_norms& norms, const report& work) const {
    const auto bad = std::ranges::find_if_not(norms.parts, [](double square) { return detail::is_finite(square); });
    if (bad == norms.parts.end() && detail::is_finite(norms.whole)) return std::nullopt;
    std::string source;
    if (bad != norms.parts.end()) {
      const std::size_t device = gradients_.device_of(static_cast<std::size_t>(bad - norms.parts.begin()));
      source = " from device " + std::to_string(device) + " (" + work.devices()[device].name + ")";
    }
    return "the gradient" + source + " is not finite, or too large to square";
  }

  /// Neither the optimiser nor the controller has seen the step.
  void skip_or_refuse(std::size_t batch, const std::string& fault) {
    const std::size_t skips = progress_.skips_in_a_row;
    if (skips >= detail::as_on_rank_zero(*runner_, most_skips_in_a_row_)) {
      throw error("step " + std::to_string(progress_.steps + 1) + ": " + fault +
                  (skips > 0 ? ", after " + std::to_string(skips) + " skipped in a row" : "") +
                  "; the parameters are those from before this step");
    }
    ++progress_.skips_in_a_row;
    ++progress_.skipped_steps;
    use_samples(batch);
  }

  void advance(std::vector<std::size_t> local_batches) {
    ++progress_.steps;
    progress_.skips_in_a_row = 0;
    progress_.batch = detail::total_of(local_batches);
    progress_.local_batches = std::move(local_batches);
    progress_.straggling.resize(progress_.local_batches.size());
    for (std::size_t device = 0; device < progress_.straggling.size(); ++device)
      progress_.straggling[device] = controller_.straggling(device);
    progress_.noise_scale = controller_.noise_scale();
    use_samples(progress_.batch);
  }

  void use_samples(std::size_t count) {
    progress_.position += count;
    if (progress_.position < order_.rows()) return;
    ++progress_.passes;
    progress_.position = 0;
    shuffle();
  }

  static std::string_view bytes_of(const buffer<float>& values) {
    const std::span<const float> all = values.read();
    return {reinterpret_cast<const char*>(all.data()), all.size_bytes()};
  }

  void write_checkpoint(const std::filesystem::path& file) const {
    detail::refuse_to_replace_other_than_checkpoint(file);
    if (!detail::all_finite(bytes_of(parameters_)) || !detail::all_finite(bytes_of(update_.state()))) {
      throw error(file.string() +
                  ": not saved, because the parameters or the optimiser's state are not finite after step " +
                  std::to_string(progress_.steps));
    }
    const std::string controller = controller_.save();
    detail::replace_file(file, detail::encode({order_.rows(), seed_, progress_.steps, progress_.passes,
                                               progress_.position, learning_rate_, update_.optimiser(), controller,
                                               bytes_of(parameters_), bytes_of(update_.state())}));
  }

  void check_match(const detail::checkpoint& saved) const {
    const auto expect = [](const char* what, const std::string& found, const std::string& own) {
      if (found != own) throw error(std::string("its ") + what + " is " + found + ", and this trainer's is " + own);
    };
    const auto floats = [](std::string_view bytes) {
      return bytes.size() % sizeof(float) == 0 ? std::to_string(bytes.size() / sizeof(float)) : "not whole";
    };
    expect("number of parameters", floats(saved.parameters), std::to_string(size_of(parameters_)));
    expect("number of samples", std::to_string(saved.samples), std::to_string(order_.rows()));
    expect("optimiser", detail::in_quotes(saved.optimiser), detail::in_quotes(update_.optimiser()));
    expect("optimiser's size", floats(saved.state), std::to_string(size_of(update_.state())));
  }

  executor* runner_;
  buffer<float> parameters_;
  buffer<std::size_t> order_;
  std::uint64_t seed_;
  std::size_t most_skips_in_a_row_;
  double learning_rate_ = 0;
  batch_controller controller_;
  bool needs_noise_;
  detail::gradient_stage gradients_;
  detail::update_stage update_;
  graph holder_;
  train::progress progress_;
};

}  // namespace yoke::train

#include <yoke/detail/util/restore_macros.hpp>
