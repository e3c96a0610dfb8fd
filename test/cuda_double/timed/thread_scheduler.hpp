#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>

#include "cuda_double/runtime/timing.hpp"

namespace cuda_double {

/// Runs real threads one at a time: always the one that is due first in virtual time, and among equals the one that
/// has waited longest. Only the running thread calls it, so it needs no lock.
class thread_scheduler final : public host_clock {
 public:
  static constexpr double never = std::numeric_limits<double>::infinity();
  static constexpr std::size_t all = std::numeric_limits<std::size_t>::max();

  struct thread;

  /// The caller becomes its first thread.
  thread_scheduler();

  /// Whether the caller is one of its threads.
  [[nodiscard]] static bool runs_caller() { return caller != nullptr; }

  [[nodiscard]] moment now() const override;
  void advance_to(const moment& due) override;
  /// One turn. Nothing tells whom the thread is waiting for, so it takes on the round trips of the furthest.
  void spin();
  /// Like now(), but a thread that only ever reads the clock is spinning, and time has to pass for it.
  [[nodiscard]] double read_clock();

  /// Sleeps until wake() is called with the same address. False if the deadline comes first.
  bool wait(const void* address, double deadline = never);
  /// Returns how many it woke, in the order that they began to wait.
  std::size_t wake(const void* address, std::size_t most);

  /// For a thread that the caller has just started, whose first act is enter() and whose last is leave().
  void admit(thread& started, pthread_t id);
  static void enter(thread& own);
  void leave();
  /// Sleeps until the thread has left.
  void join(pthread_t id);

 private:
  using run_queue = std::multimap<double, thread*>;
  using wait_list = std::multimap<const void*, thread*>;

  void make_due(thread& which, const moment& due);
  [[nodiscard]] thread& take_next();
  void run_next();

  static thread_local thread* caller;

  run_queue due_;
  wait_list waiting_;
  std::map<pthread_t, thread*> started_;
  std::int64_t most_round_trips_ = 0;
};

struct thread_scheduler::thread {
  thread() { sem_init(&turn, 0, 0); }
  thread(const thread&) = delete;
  thread& operator=(const thread&) = delete;
  ~thread() { sem_destroy(&turn); }

  sem_t turn{};
  moment time;
  std::optional<run_queue::iterator> due;
  std::optional<wait_list::iterator> waiting;
  bool timed_out = false;
  std::size_t clock_readings = 0;  ///< Since its time last moved.
};

}  // namespace cuda_double
