// Policies that replay from the fourth epoch or pass on, however long those take, so that tests need no timings.
#pragma once

#include <yoke/policy.hpp>

struct always_replay : yoke::policies::adaptive {
  static constexpr bool replays_regardless = true;
};

/// Equal shares, since a small job would soon be left to one device.
struct replay_evenly : yoke::policies::even {
  static constexpr bool replays_regardless = true;
};
