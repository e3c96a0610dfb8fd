#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace yoke::detail {

/// The CPU time that control groups, of version 1 or 2, allow this process. A container with a quota still sees every
/// core, and threads beyond the quota only get them all throttled.
class cpu_quota {
 public:
  static constexpr std::size_t none = SIZE_MAX;

  std::size_t cores = none;  ///< Rounded up.
  std::string group;         ///< The folder of the one that sets it.

  /// `root` goes before every path. What cannot be read sets no limit.
  [[gnu::cold]] explicit cpu_quota(const std::string& root = "") {
    const std::string memberships = contents_of(root + "/proc/self/cgroup");
    const std::string mounts = contents_of(root + "/proc/self/mountinfo");
    for (const std::string_view membership : parts_of(memberships, '\n')) {
      // NUMBER:CONTROLLERS:PATH, with no controllers in version 2.
      const auto fields = parts_of(membership, ':');
      if (fields.size() < 3 || !(fields[1].empty() || lists_cpu(fields[1]))) continue;
      const std::string_view path = membership.substr(fields[0].size() + fields[1].size() + 2);
      for (const std::string_view mount : parts_of(mounts, '\n')) consult(root, mount, path, fields[1].empty());
    }
  }

 private:
  /// A line of mountinfo is ID PARENT DEVICE TOP FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS.
  [[gnu::cold]] void consult(const std::string& root, std::string_view mount, std::string_view path, bool version_2) {
    constexpr std::size_t fewest_fields = 10;
    const auto fields = parts_of(mount, ' ');
    if (fields.size() < fewest_fields) return;
    const std::string_view type = fields[fields.size() - 3];
    if (version_2 ? type != "cgroup2" : type != "cgroup" || !lists_cpu(fields.back())) return;

    // A container may have only its own part of the tree mounted.
    const std::string top = fields[3] == "/" ? "/" : unescaped(fields[3]) + '/';
    std::string below = std::string(path) + '/';
    if (!below.starts_with(top)) return;
    below.erase(0, top.size() - 1);
    while (!below.empty()) {  // A group's limit binds all that are in it.
      below.resize(below.rfind('/'));
      read_limit(root + unescaped(fields[4]).append(below), version_2);
    }
  }

  /// No limit is written as "max" or -1, which are not counts.
  [[gnu::cold]] void read_limit(const std::string& folder, bool version_2) {
    const std::string limit =
        version_2 ? contents_of(folder + "/cpu.max")
                  : contents_of(folder + "/cpu.cfs_quota_us") + ' ' + contents_of(folder + "/cpu.cfs_period_us");
    const auto fields = parts_of(limit, ' ');
    const std::size_t quota = count_in(fields.front());
    const std::size_t period = fields.size() == 2 ? count_in(fields.back()) : 0;
    if (quota == 0 || period == 0 || (quota - 1) / period + 1 > cores) return;
    cores = (quota - 1) / period + 1;
    group = folder;
  }

  static bool lists_cpu(std::string_view controllers) {
    return std::ranges::count(parts_of(controllers, ','), "cpu") > 0;
  }

  /// 0 when it starts with none.
  static std::size_t count_in(std::string_view text, int base = 10) {
    std::size_t count = 0;
    std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), count, base);
    return count;
  }

  /// mountinfo writes a blank or a backslash as a backslash and three octal digits.
  static std::string unescaped(std::string_view field) {
    std::string text(field);
    for (std::size_t at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 1))
      text.replace(at, 4, 1, static_cast<char>(count_in(std::string_view(text).substr(at + 1, 3), 8)));
    return text;
  }

  static std::vector<std::string_view> parts_of(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    for (std::size_t at = 0; at <= text.size(); at += parts.back().size() + 1)
      parts.push_back(text.substr(at, text.find(separator, at) - at));
    return parts;
  }

  /// Without <fstream>, which every user's file would then compile.
  static std::string contents_of(const std::string& path) {
    std::string text;
    const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return text;
    std::array<char, 4096> block{};
    for (ssize_t count = 0; (count = ::read(file, block.data(), block.size())) > 0;)
      text.append(block.data(), static_cast<std::size_t>(count));
    ::close(file);
    return text;
  }
};

}  // namespace yoke::detail
