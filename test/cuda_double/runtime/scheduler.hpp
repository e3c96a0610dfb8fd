#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "address_space.hpp"
#include "conformance/random.hpp"
#include "machine.hpp"

// Deferred work: which orders streams and events allow, which one happens, and how long it is said to take.
namespace cuda_double {

enum class touch_kind : std::uint8_t { read, write };

/// Bytes that an operation uses.
struct touch {
  address begin = 0;
  std::size_t bytes = 0;
  touch_kind kind = touch_kind::read;
};

/// For each queue, how many of its operations are known to have ended.
class vector_clock {
 public:
  [[nodiscard]] std::uint64_t at(std::size_t queue) const { return queue < counts_.size() ? counts_[queue] : 0; }
  void raise(std::size_t queue, std::uint64_t count);
  void join(const vector_clock& other);

 private:
  std::vector<std::uint64_t> counts_;
};

/// Hardware that does one thing at a time, in simulated seconds.
struct engine {
  double free_at = 0;
};

struct operation {
  std::string name;
  std::function<void()> effect;
  std::vector<touch> touches;
  std::shared_ptr<engine> runs_on;
  double seconds = 0;
  std::shared_ptr<const operation> awaited;

  // The scheduler's own.
  std::size_t queue = 0;
  std::uint64_t number = 0;  ///< In its queue, from 1.
  bool takes_time = false;
  vector_clock ordered_after;
  double end = 0;
  bool done = false;
};

class scheduler {
 public:
  explicit scheduler(std::uint64_t seed);

  [[nodiscard]] std::size_t add_queue(int gpu);

  /// An operation that conflicts with `next` and that neither a stream, an event nor a wait of the host puts before it.
  /// It counts even if it happens to have run, so a race is found whatever the seed.
  [[nodiscard]] const operation* racing_with(std::size_t queue, const operation& next) const;
  /// An operation that uses the bytes and that the host has not seen end.
  [[nodiscard]] const operation* user_of(address begin, std::size_t bytes) const;

  std::shared_ptr<const operation> enqueue(std::size_t queue, operation next);
  /// Null when the host has seen all of the queue's work end.
  [[nodiscard]] std::shared_ptr<const operation> last_unobserved(std::size_t queue) const;
  /// Whether that work includes any that takes time, or a wait for some.
  [[nodiscard]] bool keeps_busy(std::size_t queue) const;

  /// Runs one of the operations that may run; false if there is none.
  bool step();
  /// Runs as much as this seed's GPUs get done while the host is busy: from nothing to everything.
  void drift();
  /// Forgets the work that has not run.
  void abandon();

  /// The host has learnt that `ended` has, so whatever it enqueues from now on comes after.
  void observe(const operation& ended);
  [[nodiscard]] bool observed(const operation& work) const { return host_.at(work.queue) >= work.number; }

  [[nodiscard]] conformance::random& dice() { return dice_; }

 private:
  struct work_queue {
    std::size_t gpu = 0;
    std::deque<std::shared_ptr<operation>> pending;
    std::deque<std::shared_ptr<const operation>> unobserved;
    std::uint64_t enqueued = 0;
    vector_clock clock;
    double time = 0;
    std::size_t weight = 1;  ///< Some queues lag far behind the rest, which uniform choice would rarely show.
  };

  [[nodiscard]] const operation* conflict(const vector_clock& ended, const touch& wanted) const;
  [[nodiscard]] work_queue* choose_ready_queue();

  conformance::random dice_;
  std::size_t drift_percent_;
  std::deque<work_queue> queues_;
  vector_clock host_;
  // By GPU: the latest end that the host has seen, which is when an idle queue starts its next work.
  std::array<double, most_gpus> present_{};
};

}  // namespace cuda_double
