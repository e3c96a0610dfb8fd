#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/train/batch_options.hpp>

#include <cstddef>
#include <string>

namespace yoke::train {

/// velocity = momentum x velocity + gradient; parameter -= rate x velocity.
struct sgd {
  float momentum = 0.9F;
  float weight_decay = 0;  ///< Each step also takes rate x this x the parameter.
};

/// Kingma and Ba's Adam. With weight decay it is Loshchilov and Hutter's AdamW.
struct adam {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
};

struct step_info {
  std::size_t number = 1;  ///< From 1.
  std::size_t batch = 0;
  float learning_rate = 0;  ///< Scaled to the batch.
};

/// An optimiser of your own: kernel(chunk, step_info, view<float> parameters, view<const float> gradient,
/// view<float> state). It runs once for each step, unsplit, on a device that its chunk's type allows.
template <class Kernel>
struct custom_step {
  Kernel kernel;
  std::size_t state_rows = 0;  ///< Each has an element for every parameter, starts at zero, and goes in checkpoints.
  rate_scaling scaling = rate_scaling::linear;
  std::string name = "custom";  ///< A checkpoint loads only into an optimiser of the same name.
};

template <class Kernel, class... Rest>
custom_step(Kernel, Rest...) -> custom_step<Kernel>;

}  // namespace yoke::train

#include <yoke/detail/util/restore_macros.hpp>
