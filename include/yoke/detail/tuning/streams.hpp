#pragma once

#include <array>
#include <cstddef>

namespace yoke::detail::tuning::unrolling {

/// More would only lengthen the unrolled graph: no host has that many stages at work at once.
inline constexpr std::size_t most_in_flight = 64;

/// The pipeline drains at the end of each unrolled graph, which costs up to one turn of it. A turn is as many epochs as
/// may be in flight. The first graph is short, since it is placed without timings, and the longest loses at most 2%.
inline constexpr std::size_t first_turns = 2;
inline constexpr std::size_t growth = 5;
inline constexpr std::size_t most_turns = 50;
/// Planning an unrolled graph takes some microseconds for each task, while the devices are idle.
inline constexpr std::size_t most_tasks = 4096;

/// Among more stages, placing the longest first is close to even. The steps take about 0.1 ms.
inline constexpr std::size_t most_stages_to_search = 32;
inline constexpr std::size_t most_search_steps = 10'000;
/// Less is within the error of the timings.
inline constexpr double least_gain = 1e-3;

/// A task stays with its state when a copy of that would take over this part of its time. The copy cannot begin before
/// the task is issued, so it would hold up the device.
inline constexpr double costly_state = 0.05;

/// Those of the growth, and a few remainders.
inline constexpr std::size_t lengths_kept = 6;

/// A version of a buffer is on the device that writes it, and on the one that reads it.
inline constexpr std::size_t devices_per_version = 2;

}  // namespace yoke::detail::tuning::unrolling

namespace yoke::detail::tuning::jobs {

/// Background runs in progress at once: one for each lane, and this many more for each device. A slow device must have
/// a task while the fast ones have queues that are as long, or it would never seem the best place.
inline constexpr std::size_t queued_per_device = 3;

/// Runs of up to these many epochs each have that many places, and so do the rest, with those whose number is unknown.
/// Nothing else tells a short run from an endless one before it starts. More tiers would take more threads.
inline constexpr std::array<std::size_t, 2> tier_epochs{10, 1000};

/// While the runs in progress are not all in epochs, they are taken to be blocked after this long.
inline constexpr double blocked_seconds = 2e-3;
/// Otherwise one more starts when none has ended for this long, times their number. So endless runs all start in the
/// end, and long ones add few threads.
inline constexpr double patience_per_run = 10e-3;

/// A spare thread or run context goes when it has been idle for this long.
inline constexpr double idle_seconds = 0.4;

/// A larger graph is not scheduled again for what other runs have queued. That would cost more than it is likely to
/// save.
inline constexpr std::size_t most_tasks_to_reschedule = 256;

/// How far one job's timing moves what is expected of the next of its name.
inline constexpr float weight_of_a_job = 0.25F;

}  // namespace yoke::detail::tuning::jobs
