#pragma once

#include <cstdint>

// Simulated time: what the host and the GPUs are charged, and the clock that the two share in the timed mode.
namespace cuda_double {

/// In seconds. The cost of a submission is a published figure, and the rest are estimates.
namespace cost {
inline constexpr double submission = 2.5e-6;         ///< To the thread that launches, copies or fills.
inline constexpr double event_call = 0.7e-6;         ///< To the thread that records, queries or makes a stream wait.
inline constexpr double submission_latency = 5e-6;   ///< From a submission to the earliest start.
inline constexpr double engine_start = 3e-6;         ///< To the GPU or its copy engine, for each kernel or copy.
inline constexpr double cross_stream_wait = 2e-6;    ///< From an event to the start of what awaits it elsewhere.
inline constexpr double completion_latency = 10e-6;  ///< From the end of some work until a host thread knows.
inline constexpr double spin = 0.5e-6;               ///< Each turn of a thread that spins.
inline constexpr double wake_up = 5e-6;              ///< From a signal until the thread that slept for it runs.
}  // namespace cost

/// A time, and what lies on the critical path that led to it.
struct moment {
  double seconds = 0;
  std::int64_t round_trips = 0;  ///< Times that a host thread had to learn of the end of a GPU's work.
  std::int64_t wake_ups = 0;     ///< Times that one host thread had to wake another.

  [[nodiscard]] moment after(double delay) const { return {seconds + delay, round_trips, wake_ups}; }
};

inline moment later_of(const moment& a, const moment& b) { return b.seconds > a.seconds ? b : a; }

/// The host's time. No thread may run while another is due at an earlier time.
class host_clock {
 public:
  /// The calling thread's.
  [[nodiscard]] virtual moment now() const = 0;
  /// The calling thread goes on at `due`, unless that has passed.
  virtual void advance_to(const moment& due) = 0;

 protected:
  ~host_clock() = default;
};

}  // namespace cuda_double
