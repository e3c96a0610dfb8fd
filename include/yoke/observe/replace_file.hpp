#pragma once

#include <yoke/error.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

namespace yoke::detail {

/// Whatever happens, the file afterwards holds either all of its old contents or all of the new. It keeps its
/// permissions.
inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  std::error_code ignored;
  const std::filesystem::path target =
      std::filesystem::is_symlink(file, ignored) ? std::filesystem::weakly_canonical(file, ignored) : file;
  const std::string draft = target.string() + ".new-" + std::to_string(std::random_device{}());
  const auto fail = [&](int cause) {
    throw error(file.string() + ": cannot be written: " + std::generic_category().message(cause));
  };

  struct stat old{};
  const bool exists = ::stat(target.c_str(), &old) == 0;
  const mode_t permissions = exists ? old.st_mode & 0777 : 0666;
  const int out = ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions);
  if (out < 0) fail(errno);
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
