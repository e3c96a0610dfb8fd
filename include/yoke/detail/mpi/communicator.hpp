#pragma once

#include <mpi.h>

#include <yoke/config.hpp>
#include <yoke/detail/process/float_environment.hpp>
#include <yoke/detail/process/fork.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iterator>
#include <span>
#include <string>
#include <thread>
#include <vector>

namespace yoke::detail {

inline void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw error("MPI has failed: " + std::string(text.data(), static_cast<std::size_t>(length)));
}

/// The child of a fork shares its parent's connections, so for it MPI has ended too.
YOKE_DETAIL_SHARED inline bool mpi_has_ended() {
  static const process_stamp first_use;
  if (first_use.is_inherited()) return true;
  int ended = 0;
  MPI_Finalized(&ended);
  return ended != 0;
}

/// Starts MPI for a program that has not, and then ends it too.
inline void start_mpi() {
  if (mpi_has_ended()) throw error("an MPI executor cannot be made after MPI_Finalize, or in the child of a fork");
  int started = 0;
  check_mpi(MPI_Initialized(&started));
  if (started != 0) return;
  const own_arithmetic quietly;  // MPI's own threads and start-up must not trap either.
  int provided = 0;
  check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided));
  // A rank that has failed must not wait for the others: leaving at once makes the launcher end the job.
  const auto finish = [](int status, void* /*unused*/) {
    if (status == 0 && !mpi_has_ended()) MPI_Finalize();
  };
  ::on_exit(finish, nullptr);
}

/// MPI's own waits spin, which would take a core from the devices. This one sleeps more the longer it has waited, but
/// hardly at all for many `bytes`, since those advance only while both ends are polling.
inline void await(std::span<MPI_Request> requests, std::size_t bytes, MPI_Status* statuses = MPI_STATUSES_IGNORE) {
  using clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  constexpr std::size_t many_bytes = 256 << 10;
  const clock::duration eager = 50us + std::chrono::nanoseconds(bytes);
  const clock::duration longest_sleep = bytes < many_bytes ? 2000us : 20us;
  for (const auto started = clock::now();;) {
    int done = 0;
    check_mpi(MPI_Testall(static_cast<int>(requests.size()), requests.data(), &done, statuses));
    if (done != 0) return;
    const clock::duration waited = clock::now() - started;
    // Never a yield, which on a busy core gives away milliseconds.
    if (waited >= eager) std::this_thread::sleep_for(std::min(waited / 16, longest_sleep));
  }
}

/// A private copy of the user's communicator, so that yoke's messages and the program's never meet.
class communicator {
 public:
  /// MPI counts in int, so anything longer goes in parts.
  std::size_t most_message_bytes = std::size_t{1} << 30U;

  explicit communicator(MPI_Comm users) {
    start_mpi();
    int joins_two_groups = 0;
    if (users != MPI_COMM_NULL) check_mpi(MPI_Comm_test_inter(users, &joins_two_groups));
    if (users == MPI_COMM_NULL || joins_two_groups != 0)
      throw error("an MPI executor needs an intracommunicator that this process belongs to");
    check_mpi(MPI_Comm_dup(users, &handle_));
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
    MPI_Comm_rank(handle_, &rank_);
    MPI_Comm_size(handle_, &size_);
    MPI_Query_thread(&thread_level_);
  }
  communicator(const communicator&) = delete;
  communicator& operator=(const communicator&) = delete;

  ~communicator() {
    if (!mpi_has_ended()) MPI_Comm_free(&handle_);
  }

  [[nodiscard]] MPI_Comm handle() const { return handle_; }
  [[nodiscard]] std::size_t rank() const { return static_cast<std::size_t>(rank_); }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(size_); }
  [[nodiscard]] bool allows_any_thread() const { return thread_level_ == MPI_THREAD_MULTIPLE; }

  void require_usable() const {
    if (mpi_has_ended()) throw error("an MPI executor cannot be used after MPI_Finalize, or in the child of a fork");
    int is_main = 1;
    if (thread_level_ < MPI_THREAD_SERIALIZED) MPI_Is_thread_main(&is_main);
    if (is_main == 0) {
      throw error(
          "MPI was started for one thread only; run_async and other threads need MPI_Init_thread with "
          "MPI_THREAD_SERIALIZED or more");
    }
  }

  /// `start(communicator, request)` begins a collective, which moves about so many bytes.
  template <class Start>
  void complete(std::size_t bytes, Start start) const {
    MPI_Request request = MPI_REQUEST_NULL;
    check_mpi(start(handle_, &request));
    await({&request, 1}, bytes);
  }

  /// Calls `visit(first, count)` with parts of `count` elements that each fit a message.
  template <class Visit>
  void for_each_part(std::size_t count, std::size_t element_bytes, Visit visit) const {
    const std::size_t most = std::max<std::size_t>(most_message_bytes / element_bytes, 1);
    for (std::size_t first = 0; first < count; first += most)
      visit(first, static_cast<int>(std::min(most, count - first)));
  }

  void broadcast(std::span<std::byte> bytes, std::size_t root) const {
    for_each_part(bytes.size(), 1, [&](std::size_t first, int count) {
      complete(static_cast<std::size_t>(count), [&](MPI_Comm all, MPI_Request* request) {
        return MPI_Ibcast(bytes.data() + first, count, MPI_BYTE, static_cast<int>(root), all, request);
      });
    });
  }

  [[nodiscard]] std::string text_of(std::size_t root, std::string own) const {
    std::size_t length = own.size();
    broadcast(std::as_writable_bytes(std::span(&length, 1)), root);
    own.resize(length);
    broadcast(std::as_writable_bytes(std::span(own)), root);
    return own;
  }

  /// Every rank's values, one rank after another, on rank 0. All have as many.
  [[nodiscard]] std::vector<double> gather(std::span<const double> own) const {
    std::vector<double> every(rank_ == 0 ? own.size() * size() : 0);
    const auto count = static_cast<int>(own.size());
    complete(own.size_bytes(), [&](MPI_Comm all, MPI_Request* request) {
      return MPI_Igather(own.data(), count, MPI_DOUBLE, every.data(), count, MPI_DOUBLE, 0, all, request);
    });
    return every;
  }

  /// Every rank's values, by rank. They are few.
  template <class T>
  [[nodiscard]] std::vector<std::vector<T>> all_gather(const std::vector<T>& own) const {
    const auto bytes = static_cast<int>(own.size() * sizeof(T));
    std::vector<int> counts(size());
    complete(size() * sizeof(int), [&](MPI_Comm all, MPI_Request* request) {
      return MPI_Iallgather(&bytes, 1, MPI_INT, counts.data(), 1, MPI_INT, all, request);
    });
    std::vector<int> offsets{0};
    for (const int count : counts) offsets.push_back(offsets.back() + count);
    std::vector<T> joined(static_cast<std::size_t>(offsets.back()) / sizeof(T));
    if (!joined.empty()) {
      complete(joined.size() * sizeof(T), [&](MPI_Comm all, MPI_Request* request) {
        return MPI_Iallgatherv(own.data(), bytes, MPI_BYTE, joined.data(), counts.data(), offsets.data(), MPI_BYTE, all,
                               request);
      });
    }
    std::vector<std::vector<T>> every;
    every.reserve(size());
    const auto at = [&](std::size_t rank) { return joined.begin() + offsets[rank] / static_cast<int>(sizeof(T)); };
    for (std::size_t rank = 0; rank < size(); ++rank) every.emplace_back(at(rank), at(rank + 1));
    return every;
  }

  [[nodiscard]] std::vector<std::vector<std::string>> all_gather(const std::vector<std::string>& own) const {
    std::vector<char> letters;
    for (const std::string& text : own) {
      std::ranges::remove_copy(text, std::back_inserter(letters), '\0');
      letters.push_back('\0');
    }
    std::vector<std::vector<std::string>> every;
    for (const std::vector<char>& theirs : all_gather(letters)) {
      std::vector<std::string>& texts = every.emplace_back();
      for (std::size_t at = 0; at < theirs.size(); at += texts.back().size() + 1) texts.emplace_back(&theirs[at]);
    }
    return every;
  }

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int thread_level_ = MPI_THREAD_SINGLE;
};

}  // namespace yoke::detail
