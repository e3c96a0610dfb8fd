#include "overhead/child_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <exception>
#include <stdexcept>
#include <string_view>
#include <system_error>

#include "output.hpp"

namespace yoke::bench {
namespace {

constexpr int status_wrong_result = 1;
constexpr int status_failed = 2;

/// By _exit, because the parent's buffered output and static objects are not the child's to finish.
[[noreturn]] void answer(int pipe, std::string_view text, int status) {
  while (!text.empty()) {
    const ssize_t written = ::write(pipe, text.data(), text.size());
    if (written < 0 && errno != EINTR) _exit(status_failed);
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  _exit(status);
}

[[noreturn]] void serve(int pipe, const std::function<std::string()>& work) noexcept {
  try {
    answer(pipe, work(), 0);
  } catch (const wrong_result& failure) {
    answer(pipe, failure.what(), status_wrong_result);
  } catch (const std::exception& failure) {
    answer(pipe, failure.what(), status_failed);
  }
}

std::string read_to_end(int pipe) {
  std::string text;
  for (std::array<char, 4096> block{};;) {
    const ssize_t count = ::read(pipe, block.data(), block.size());
    if (count > 0) text.append(block.data(), static_cast<std::size_t>(count));
    if (count == 0 || (count < 0 && errno != EINTR)) return text;
  }
}

}  // namespace

std::string in_child_process(const std::string& what, const std::function<std::string()>& work) {
  const auto refusal = [&](int cause) { return std::system_error(cause, std::generic_category(), what); };
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw refusal(errno);
  const auto [from_child, to_parent] = ends;
  const pid_t child = fork();
  const int fork_error = errno;
  if (child == 0) serve(to_parent, work);
  close(to_parent);
  std::string text = read_to_end(from_child);
  close(from_child);
  if (child < 0) throw refusal(fork_error);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw refusal(errno);
  }
  if (WIFSIGNALED(status)) throw std::runtime_error(what + ": ended by signal " + std::to_string(WTERMSIG(status)));
  if (WEXITSTATUS(status) == status_wrong_result) throw wrong_result(what + ": " + text);
  if (WEXITSTATUS(status) != 0) throw std::runtime_error(what + ": " + text);
  return text;
}

}  // namespace yoke::bench
