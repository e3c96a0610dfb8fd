#pragma once

#include <yoke/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

namespace yoke::detail {

[[noreturn]] inline void fail_to_write(const std::filesystem::path& file, const std::string& cause) {
  throw error(file.string() + ": cannot be written: " + cause);
}

/// Where the name leads through any symbolic links, whether or not a file is there yet. It refuses all but a regular
/// file: looking into a pipe would block, and renaming over a device would remove it.
inline std::filesystem::path file_to_replace(const std::filesystem::path& file) {
  namespace fs = std::filesystem;
  std::error_code failure;
  const fs::file_type type = fs::status(file, failure).type();
  if (type == fs::file_type::none) fail_to_write(file, failure.message());  // Links that form a loop, for one.
  if (type != fs::file_type::regular && type != fs::file_type::not_found)
    fail_to_write(file, "it is not a regular file, so it is not replaced");
  for (fs::path target = file;;) {
    const fs::path next = fs::read_symlink(target, failure);
    if (failure) return target;
    target = target.parent_path() / next;
  }
}

/// Whatever happens, the file afterwards holds either all of its old contents or all of the new. It keeps its
/// permissions.
inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  const std::filesystem::path target = file_to_replace(file);
  const auto fail = [&](int cause) { fail_to_write(file, std::generic_category().message(cause)); };

  struct stat old{};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  const mode_t permissions = exists ? old.st_mode & 0777 : 0666;
  std::string draft;
  int out = -1;
  for (auto number = std::chrono::steady_clock::now().time_since_epoch().count() % INT32_MAX; out < 0; ++number) {
    draft = target.string() + ".new-" + std::to_string(number);
    out = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
    if (out < 0 && errno != EEXIST) fail(errno);
  }
  if (exists) ::fchmod(out, permissions);  // Against the umask. Some file systems have no permissions.
  int cause = 0;
  while (cause == 0 && !contents.empty()) {
    const auto written = ::write(out, contents.data(), contents.size());
    if (written >= 0) contents.remove_prefix(static_cast<std::size_t>(written));
    if (written < 0 && errno != EINTR) cause = errno;
  }
  if (cause == 0 && ::fsync(out) != 0) cause = errno;
  if (::close(out) != 0 && cause == 0) cause = errno;
  if (cause == 0 && ::rename(draft.c_str(), target.c_str()) != 0) cause = errno;
  if (cause == 0) return;
  ::unlink(draft.c_str());
  fail(cause);
}

}  // namespace yoke::detail
