#pragma once

#include <yoke/config.hpp>
#include <yoke/detail/observe/trace_writer.hpp>
#include <yoke/detail/util/clock.hpp>
#include <yoke/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace yoke::detail {

/// The file that YOKE_TRACE names, which all the executors of a process share. Each write ends with the closing
/// brackets, and the next goes over them, so the file is whole in between. A failure ends the trace and nothing else.
class YOKE_DETAIL_SHARED trace_file {
 public:
  std::atomic<std::size_t> devices_numbered = 0;
  std::atomic<std::size_t> epochs_numbered = 0;
  const double origin = clock_seconds();

  /// Null when the variable is unset or empty. A file stays open for good, since a later executor adds to it.
  [[gnu::cold]] static trace_file* from_environment() {
    const char* const pattern = std::getenv("YOKE_TRACE");  // NOLINT(concurrency-mt-unsafe): yoke never sets any
    if (pattern == nullptr || *pattern == '\0') return nullptr;
    std::string path = pattern;
    for (std::size_t at = path.find("%p"); at != std::string::npos; at = path.find("%p", at))
      path.replace(at, 2, std::to_string(::getpid()));

    static std::mutex mutex;
    static trace_file* latest = nullptr;
    const std::scoped_lock lock(mutex);
    for (trace_file* each = latest; each != nullptr; each = each->earlier_) {
      if (each->path_ == path && each->process_ == ::getpid()) return each;
    }
    return latest = new trace_file(std::move(path), latest);
  }

  /// Calls `add(trace_writer)`, and writes out what that added.
  template <class Add>
  void append(Add add) noexcept {
    if (::getpid() != process_) return;  // A forked child shares the parent's file.
    const std::scoped_lock lock(mutex_);
    if (failed_) return;
    try {
      add(writer_);
      write_out();
    } catch (const std::exception& cause) {
      fail(cause.what());
    }
  }

  /// For the user. Null while all is well.
  [[nodiscard]] const std::string* failure() const { return failed_ ? &failure_ : nullptr; }

 private:
  [[gnu::cold]] trace_file(std::string path, trace_file* earlier) : path_(std::move(path)), earlier_(earlier) {
    append([this](trace_writer& /*trace*/) { claim(); });
  }

  [[noreturn]] static void throw_errno(int number) {
    throw error(number == ESPIPE || number == EINVAL ? "it is not a regular file"
                                                     : std::generic_category().message(number));
  }

  [[gnu::cold]] void claim() {
    file_ = ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file_ < 0) throw_errno(errno);
    // Some cluster file systems have no locks, which is no reason to give up.
    if (::flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
      throw error("another process is writing it; put %p in the name to give each its own");
    std::string start(trace_writer::opening.size(), '\0');
    const ssize_t found = ::pread(file_, start.data(), start.size(), 0);
    if (found < 0) throw_errno(errno);
    if (found > 0 && start != trace_writer::opening) throw error("it holds something other than a trace");
    if (::ftruncate(file_, 0) != 0) throw_errno(errno);
  }

  [[gnu::cold]] void write_out() {
    writer_.finish();
    const std::string text = text_.str();
    text_.str({});
    if (const int number = write_at_end(text); number != 0) {
      // What was there before stays valid.
      if (::ftruncate(file_, end_) == 0 && end_ > 0) static_cast<void>(write_at_end(trace_writer::ending));
      throw_errno(number);
    }
    end_ += static_cast<off_t>(text.size() - trace_writer::ending.size());
  }

  /// Returns an errno, or 0.
  [[nodiscard]] int write_at_end(std::string_view text) const {
    rlimit most{};  // A write beyond `ulimit -f` would kill the program that is only being watched.
    if (::getrlimit(RLIMIT_FSIZE, &most) == 0 && static_cast<rlim_t>(end_) + text.size() > most.rlim_cur) return EFBIG;
    for (std::size_t done = 0; done < text.size();) {
      const ssize_t written = ::pwrite(file_, &text[done], text.size() - done, end_ + static_cast<off_t>(done));
      if (written < 0 && errno != EINTR) return errno;
      done += written < 0 ? 0 : static_cast<std::size_t>(written);
    }
    return 0;
  }

  /// Whoever set the variable may have a program that prints no report.
  [[gnu::cold]] void fail(const char* cause) noexcept {
    try {
      failure_ = "YOKE_TRACE: cannot write " + in_quotes(path_) + ": " + cause;
    } catch (const std::bad_alloc&) {
      failure_.swap(out_of_memory_);
    }
    failed_ = true;
    std::fprintf(stderr, "yoke: %s\n", failure_.c_str());
    if (file_ >= 0) ::close(file_);
  }

  std::string path_;
  pid_t process_ = ::getpid();
  trace_file* earlier_;
  std::mutex mutex_;
  int file_ = -1;
  off_t end_ = 0;  // Where the closing brackets begin.
  std::ostringstream text_;
  trace_writer writer_{text_};
  std::atomic<bool> failed_ = false;
  std::string failure_;
  std::string out_of_memory_ = "YOKE_TRACE: the trace ends early, since the host ran out of memory";
};

}  // namespace yoke::detail
