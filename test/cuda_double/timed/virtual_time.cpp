// The C library's functions that start, block or time a thread, replaced by ones that go through thread_scheduler.
// The standard library and oneTBB call these too. For any thread outside the scheduler they are the real ones.
#include "virtual_time.hpp"

#include <dlfcn.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cmath>
#include <cstdarg>
#include <ctime>
#include <memory>
#include <set>

#include "thread_scheduler.hpp"

using cuda_double::thread_scheduler;

// No guarded static, since the guard itself may lock or make a system call.
#define REAL(function)                                                                                   \
  ([] {                                                                                                  \
    static std::atomic<void*> found = nullptr;                                                           \
    if (found == nullptr) found = dlsym(RTLD_NEXT, #function);                                           \
    return reinterpret_cast<decltype(&function)>(found.load()); /* NOLINT(bugprone-macro-parentheses) */ \
  }())

namespace {

constexpr long nanoseconds_per_second = 1'000'000'000;

/// Never destroyed, since threads end while the process does.
struct process_state {
  thread_scheduler threads;
  pthread_key_t exit_key{};
  std::time_t calendar_origin = std::time(nullptr);  ///< CLOCK_MONOTONIC's is 0, so that runs repeat exactly.
  std::set<const pthread_once_t*> initialising;
};

process_state* process = nullptr;

bool is_virtual() { return thread_scheduler::runs_caller(); }
thread_scheduler& threads() { return process->threads; }

double seconds_of(const timespec& span) {
  return static_cast<double>(span.tv_sec) + static_cast<double>(span.tv_nsec) / nanoseconds_per_second;
}

/// The two clocks are decades apart, so a deadline shows which one it is on.
double deadline_of(const timespec* time) {
  if (time == nullptr) return thread_scheduler::never;
  timespec since_start = *time;
  if (time->tv_sec > process->calendar_origin / 2) since_start.tv_sec -= process->calendar_origin;
  ++since_start.tv_nsec;  // The clock must not read less than the deadline, however it rounds.
  return seconds_of(since_start);
}

void sleep_for(double seconds) { threads().advance_to(threads().now().after(seconds)); }

/// The lock stays the real one, and only the sleep for it is virtual.
template <class Lock>
int acquire(Lock* lock, int (*try_lock)(Lock*), const timespec* deadline = nullptr) {
  while (true) {
    if (const int result = try_lock(lock); result != EBUSY) return result;
    if (!threads().wait(lock, deadline_of(deadline))) return ETIMEDOUT;
  }
}

int await_signal(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  pthread_mutex_unlock(mutex);
  const bool signalled = threads().wait(condition, deadline_of(deadline));
  pthread_mutex_lock(mutex);
  return signalled ? 0 : ETIMEDOUT;
}

long fail_with(int error) {
  errno = error;
  return -1;
}

long futex(const int* word, int operation, int value, const timespec* time) {
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    return static_cast<long>(threads().wake(word, static_cast<unsigned>(value)));
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return fail_with(ENOSYS);
  if (*word != value) return fail_with(EAGAIN);
  const double origin = command == FUTEX_WAIT ? threads().now().seconds : 0;
  return threads().wait(word, origin + deadline_of(time)) ? 0 : fail_with(ETIMEDOUT);
}

struct thread_start {
  void* (*function)(void*);
  void* argument;
  thread_scheduler::thread* scheduled;
};

/// The destructors of a thread's variables may lock and call CUDA, so it leaves in the last round of them.
void leave_last(void* /*value*/) {
  thread_local int rounds = 0;
  if (++rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(process->exit_key, process);
  } else {
    threads().leave();
  }
}

void* run_thread(void* given) {
  const thread_start start = *std::unique_ptr<thread_start>(static_cast<thread_start*>(given));
  thread_scheduler::enter(*start.scheduled);
  pthread_setspecific(process->exit_key, process);
  return start.function(start.argument);
}

/// Only one thread runs at a time, and handing over within a core is several times faster than between cores.
/// It also makes oneTBB start no workers, whatever the host.
void keep_to_one_core() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(sched_getcpu(), &cores);
  sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace

cuda_double::host_clock& cuda_double::virtual_time() {
  if (process == nullptr) {
    keep_to_one_core();
    process = new process_state;
    pthread_key_create(&process->exit_key, leave_last);
  }
  return threads();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

int pthread_create(pthread_t* id, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) noexcept {
  if (!is_virtual()) return REAL(pthread_create)(id, attributes, function, argument);
  auto scheduled = std::make_unique<thread_scheduler::thread>();
  auto start = std::make_unique<thread_start>(thread_start{function, argument, scheduled.get()});
  if (const int error = REAL(pthread_create)(id, attributes, run_thread, start.get()); error != 0) return error;
  start.release();  // NOLINT(bugprone-unused-return-value): both are the new thread's now
  threads().admit(*scheduled.release(), *id);
  return 0;
}

int pthread_join(pthread_t id, void** result) {
  if (is_virtual() && pthread_equal(id, pthread_self()) == 0) threads().join(id);
  return REAL(pthread_join)(id, result);
}

int pthread_once(pthread_once_t* once, void (*initialise)()) {
  if (!is_virtual()) return REAL(pthread_once)(once, initialise);
  while (!process->initialising.insert(once).second) threads().wait(once);
  const auto let_others_in = [](const pthread_once_t* left) {
    process->initialising.erase(left);
    threads().wake(left, thread_scheduler::all);
  };
  const std::unique_ptr<const pthread_once_t, decltype(let_others_in)> even_if_it_throws(once, let_others_in);
  return REAL(pthread_once)(once, initialise);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return is_virtual() ? acquire(mutex, pthread_mutex_trylock) : REAL(pthread_mutex_lock)(mutex);
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* deadline) noexcept {
  return is_virtual() ? acquire(mutex, pthread_mutex_trylock, deadline)
                      : REAL(pthread_mutex_timedlock)(mutex, deadline);
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const timespec* deadline) noexcept {
  if (!is_virtual()) return REAL(pthread_mutex_clocklock)(mutex, clock, deadline);
  return acquire(mutex, pthread_mutex_trylock, deadline);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  if (is_virtual()) threads().wake(mutex, 1);
  return REAL(pthread_mutex_unlock)(mutex);
}

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return is_virtual() ? acquire(lock, pthread_rwlock_tryrdlock) : REAL(pthread_rwlock_rdlock)(lock);
}

int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return is_virtual() ? acquire(lock, pthread_rwlock_trywrlock) : REAL(pthread_rwlock_wrlock)(lock);
}

int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  if (is_virtual()) threads().wake(lock, thread_scheduler::all);
  return REAL(pthread_rwlock_unlock)(lock);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return is_virtual() ? await_signal(condition, mutex, nullptr) : REAL(pthread_cond_wait)(condition, mutex);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  if (!is_virtual()) return REAL(pthread_cond_timedwait)(condition, mutex, deadline);
  return await_signal(condition, mutex, deadline);
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* deadline) {
  if (!is_virtual()) return REAL(pthread_cond_clockwait)(condition, mutex, clock, deadline);
  return await_signal(condition, mutex, deadline);
}

int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  if (!is_virtual()) return REAL(pthread_cond_signal)(condition);
  threads().wake(condition, 1);
  return 0;
}

int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  if (!is_virtual()) return REAL(pthread_cond_broadcast)(condition);
  threads().wake(condition, thread_scheduler::all);
  return 0;
}

// Futures, atomic waits and the guards of statics come this way.
long syscall(long number, ...) noexcept {
  std::array<long, 6> words{};  // The most that a system call has.
  va_list given;
  va_start(given, number);
  for (long& word : words) word = va_arg(given, long);
  va_end(given);
  if (number != SYS_futex || !is_virtual()) {
    return REAL(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
  }
  // NOLINTBEGIN(performance-no-int-to-ptr)
  return futex(reinterpret_cast<const int*>(words[0]), static_cast<int>(words[1]), static_cast<int>(words[2]),
               reinterpret_cast<const timespec*>(words[3]));
  // NOLINTEND(performance-no-int-to-ptr)
}

int sched_yield() noexcept {
  if (!is_virtual()) return REAL(sched_yield)();
  threads().spin();
  return 0;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (!is_virtual()) return REAL(clock_nanosleep)(clock, flags, time, left);
  sleep_for(deadline_of(time) - (flags == TIMER_ABSTIME ? threads().now().seconds : 0));
  return 0;
}

int nanosleep(const timespec* span, timespec* left) {
  return is_virtual() ? clock_nanosleep(CLOCK_MONOTONIC, 0, span, left) : REAL(nanosleep)(span, left);
}

int usleep(useconds_t microseconds) {
  if (!is_virtual()) return REAL(usleep)(microseconds);
  sleep_for(microseconds * 1e-6);
  return 0;
}

unsigned sleep(unsigned seconds) {
  if (!is_virtual()) return REAL(sleep)(seconds);
  sleep_for(seconds);
  return 0;
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const bool tells_time = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_REALTIME;
  if (!is_virtual() || !tells_time) return REAL(clock_gettime)(clock, time);
  const long nanoseconds = std::lround(threads().read_clock() * nanoseconds_per_second);
  time->tv_sec = nanoseconds / nanoseconds_per_second + (clock == CLOCK_REALTIME ? process->calendar_origin : 0);
  time->tv_nsec = nanoseconds % nanoseconds_per_second;
  return 0;
}

int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
