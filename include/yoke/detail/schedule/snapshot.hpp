#pragma once

#include <yoke/detail/schedule/device_outlooks.hpp>
#include <yoke/detail/schedule/epoch_state.hpp>
#include <yoke/detail/schedule/schedule_context.hpp>

namespace yoke::detail {

/// All that a policy may read during an epoch. It returns its choice as a value, and the dispatcher applies that.
struct snapshot {
  const schedule_context* context = nullptr;
  const epoch_state* epoch = nullptr;
  const device_outlooks* outlooks = nullptr;
};

}  // namespace yoke::detail
