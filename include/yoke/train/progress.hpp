#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <cstddef>
#include <vector>

namespace yoke::train {

/// Where training stands, and what its last step did.
struct progress {
  std::size_t steps = 0;
  std::size_t passes = 0;    ///< Finished ones.
  std::size_t position = 0;  ///< The samples that the next pass has used.

  std::size_t batch = 0;
  std::vector<std::size_t> local_batches;  ///< In the order of the executor's list, as is the next.
  std::vector<bool> straggling;
  double learning_rate = 0;  ///< Scaled to the batch.
  double noise_scale = 0;
  double gradient_norm = 0;

  double seconds = 0;             ///< In this trainer's steps: without predicates, and without a checkpoint's past.
  double controller_seconds = 0;  ///< The part of that spent in the batch controller.

  std::size_t skipped_steps = 0;   ///< By this trainer, for gradients that were not finite. They are not in `steps`.
  std::size_t skips_in_a_row = 0;  ///< Since the last step that was taken, of which the fields above still tell.
};

}  // namespace yoke::train

#include <yoke/detail/util/restore_macros.hpp>
