#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "machine.hpp"
#include "races.hpp"
#include "seeded_random.hpp"
#include "timing.hpp"

// Deferred work: which orders streams and events allow, which one happens, and how long it is said to take.
namespace cuda_double {

/// Hardware that does one thing at a time.
struct engine {
  moment free_at;
};

/// What is known of a kernel only once it has run.
struct usage {
  double seconds = 0;
  std::vector<touch> touches;
};

struct operation {
  std::string name;
  std::function<void()> effect;
  std::function<usage()> kernel;  ///< In place of `effect`. What it returns is added to `touches` and `seconds`.
  std::vector<touch> touches;
  std::shared_ptr<engine> runs_on;     ///< Which adds cost::engine_start.
  std::shared_ptr<engine> also_holds;  ///< The source's engine, in a copy between GPUs.
  double seconds = 0;
  std::shared_ptr<const operation> awaited;
  moment earliest_start;
  bool gated = false;  ///< It cannot run until scheduler::open_gate().

  // The scheduler's own.
  std::size_t queue = 0;
  std::uint64_t number = 0;  ///< In its queue, from 1.
  bool takes_time = false;
  vector_clock ordered_after;
  moment end;
  bool done = false;  ///< It has taken effect. In the timed mode its end may still lie ahead.
};

class scheduler {
 public:
  /// Hears of two operations that conflict, and that neither a stream, an event nor a wait of the host orders.
  /// It makes no difference which has run, so a race is found whatever the seed.
  using race_handler = std::function<void(const operation& one, const operation& other)>;

  scheduler(std::uint64_t seed, race_handler on_race);

  [[nodiscard]] std::size_t add_queue(int gpu);
  std::shared_ptr<const operation> enqueue(std::size_t queue, operation next);
  void open_gate(const operation& gated, const moment& at);

  /// An operation that the host has not seen end, and that is known to use the bytes.
  [[nodiscard]] std::shared_ptr<const operation> user_of(address begin, std::size_t bytes) const;
  /// Null when the host has seen all of the queue's work end.
  [[nodiscard]] std::shared_ptr<const operation> last_unobserved(std::size_t queue) const;
  /// Whether that work includes any that takes time, or a wait for some.
  [[nodiscard]] bool keeps_busy(std::size_t queue) const;

  /// Runs one of the operations that may run, by the seed; false if there is none.
  bool step();
  /// Runs as much as this seed's GPUs get done while the host is busy: from nothing to everything.
  void drift();
  /// For the timed mode: gives the engines all the work that is ready by `now`, in the order that it became ready.
  void run_ready_by(double now);
  /// After that: when the next operation that `target` depends on will be ready. Empty if that one is gated.
  [[nodiscard]] std::optional<double> next_progress(const operation& target) const;
  /// Forgets the work that has not run.
  void abandon();

  /// The host has learnt that `ended` has, so whatever it enqueues from now on comes after.
  void observe(const operation& ended);
  [[nodiscard]] bool observed(const operation& work) const { return host_.at(work.queue) >= work.number; }

  [[nodiscard]] seeded_random& dice() { return dice_; }

 private:
  struct work_queue {
    std::size_t gpu = 0;
    std::deque<std::shared_ptr<operation>> pending;
    /// All that could still race: with work to come, or with a kernel that has yet to show what it touches.
    std::deque<std::shared_ptr<const operation>> history;
    std::uint64_t enqueued = 0;
    vector_clock clock;
    moment time;
    std::size_t weight = 1;  ///< Some queues lag far behind the rest, which uniform choice would rarely show.

    [[nodiscard]] bool can_run() const;
    [[nodiscard]] moment ready_at() const;
  };

  [[nodiscard]] work_queue* choose_ready_queue();
  void run_first_of(work_queue& queue);
  void check_for_race(const operation& work, std::span<const touch> touches) const;
  void trim_history();

  seeded_random dice_;
  std::size_t drift_percent_;
  race_handler on_race_;
  std::deque<work_queue> queues_;
  vector_clock host_;
  // By GPU: the latest end that the host has seen, which is the earliest that an idle queue starts its next work.
  std::array<moment, most_gpus> present_{};
};

}  // namespace cuda_double
