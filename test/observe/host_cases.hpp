#pragma once

#include <yoke/detail/process/cpu_quota.hpp>
#include <yoke/profile.hpp>

#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <locale>
#include <map>
#include <sstream>
#include <string>

#include "../no_new_threads.hpp"
#include "scratch_folder.hpp"
#include "support.hpp"

// What the host may have in store: a quota, a locale, no threads, and names that are not plain files.
namespace observe_test {

namespace fs = std::filesystem;

/// On a host whose files are these.
inline std::size_t quota_with(const std::map<std::string, std::string>& files) {
  const yoke::bench::scratch_folder root;
  for (const auto& [name, contents] : files) {
    fs::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << contents << '\n';
  }
  return yoke::detail::cpu_quota(root.path()).cores;
}

/// Numbers are written as in Germany, for a scope.
class comma_locale {
 public:
  comma_locale() = default;
  comma_locale(const comma_locale&) = delete;
  comma_locale& operator=(const comma_locale&) = delete;
  ~comma_locale() { std::locale::global(before_); }

 private:
  struct marks : std::numpunct<char> {
    [[nodiscard]] char do_decimal_point() const override { return ','; }
    [[nodiscard]] char do_thousands_sep() const override { return '.'; }
    [[nodiscard]] std::string do_grouping() const override { return "\3"; }
  };

  std::locale before_ = std::locale::global(std::locale(std::locale::classic(), new marks));
};

TEST_SUITE("host") {
  TEST_CASE("the quota of version 2 is the least on the way to the top, rounded up") {
    const auto with = [](const std::string& outer, const std::string& inner) {
      return quota_with({{"proc/self/cgroup", "0::/pod:1/job"},
                         {"proc/self/mountinfo",
                          "20 1 8:1 / / rw - ext4 /dev/sda rw\n"
                          "30 20 0:26 / /my\\040groups rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
                         {"my groups/pod:1/cpu.max", outer},
                         {"my groups/pod:1/job/cpu.max", inner},
                         {"my groups/other/cpu.max", "1000 100000"}});
    };
    CHECK(with("max 100000", "max 100000") == SIZE_MAX);
    CHECK(with("max 100000", "400000 100000") == 4);
    CHECK(with("125000 50000", "800000 100000") == 3);
    CHECK(with("800000 100000", "20000 100000") == 1);
    CHECK(with("", "5 0") == SIZE_MAX);
    CHECK(quota_with({}) == SIZE_MAX);
  }

  TEST_CASE("a container finds its quota at the top of what it has mounted") {
    CHECK(quota_with({{"proc/self/cgroup", "0::/"},
                      {"proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw"},
                      {"sys/fs/cgroup/cpu.max", "600000 100000"}}) == 6);
    const auto version_1 = [](const std::string& group, const std::string& quota) {
      return quota_with({{"proc/self/cgroup", "5:cpuset:/docker/ab\n4:cpu,cpuacct:" + group + "\n0::/"},
                         {"proc/self/mountinfo",
                          "31 20 0:27 /docker/ab /cpuset ro - cgroup cgroup rw,cpuset\n"
                          "32 20 0:28 /docker/ab /cpu,cpuacct ro master:9 - cgroup cgroup rw,cpu,cpuacct"},
                         {"cpu,cpuacct/cpu.cfs_quota_us", quota},
                         {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
    };
    CHECK(version_1("/docker/ab", "150000") == 2);
    CHECK(version_1("/docker/ab/inner", "700000") == 7);
    CHECK(version_1("/docker/ab", "-1") == SIZE_MAX);
    CHECK(version_1("/docker/abc", "150000") == SIZE_MAX);
  }

  TEST_CASE("names, reports and profiles are the same in a locale with a decimal comma") {
    const yoke::bench::scratch_folder folder;
    const fs::path file = folder.path() / "profile.json";
    const auto devices = [] { return std::vector{yoke::host_device(1), yoke::emulated_device({.slowdown = 1.5})}; };
    const counting work;
    std::ostringstream usual;
    {
      const comma_locale german;
      CHECK(devices()[1].name() == "emulated 1/1.5");
      CHECK(yoke::emulated_device({.slowdown = 2500}).name() == "emulated 1/2500");
      yoke::executor executor(devices());
      const yoke::report run = executor.run(work.graph, 3);
      usual << run;
      CHECK((std::ostringstream() << run).str() == usual.str());
      yoke::save_profile(executor, file);
      const nlohmann::ordered_json low = 0;
      CHECK_THROWS_WITH(static_cast<void>(yoke::detail::json_field(low, "f").number(0.5, 4096)),
                        Contains("from 0.5 to 4096"));
    }
    yoke::executor later(devices());
    CHECK(yoke::load_profile(later, file));
  }

  TEST_CASE("a thread that cannot be started is a yoke::error, and the executor works once it can") {
    for (const yoke::device& second : {yoke::host_device(1), yoke::emulated_device()}) {
      const counting work;
      yoke::executor executor({yoke::host_device(1), second});
      {
        const no_new_threads shortage;
        if (!shortage.holds()) return;
        CHECK_THROWS_WITH_AS(executor.run(work.graph), Contains("thread cannot be started"), yoke::error);
        CHECK_THROWS_AS(executor.run_async(work.graph).wait(), yoke::error);
      }
      CHECK(executor.run(work.graph, 2).epochs() == 2);
    }
  }

  TEST_CASE("saving follows links to a file that is not there yet, and replaces none of them") {
    const yoke::bench::scratch_folder folder;
    const fs::path& top = folder.path();
    fs::create_directories(top / "deep" / "store");
    fs::create_directory_symlink("deep/store", top / "store");
    fs::create_symlink("store/latest", top / "profile");
    fs::create_symlink("../1.json", top / "store" / "latest");
    yoke::executor executor({yoke::host_device(1)});
    for (int time = 0; time < 2; ++time) {
      yoke::save_profile(executor, top / "profile");
      CHECK(fs::is_symlink(top / "profile"));
      CHECK(fs::is_symlink(top / "store" / "latest"));
      CHECK(yoke::load_profile(executor, top / "deep" / "1.json"));
    }
  }

  TEST_CASE("saving to what cannot be a regular file is a yoke::error at once, and leaves it alone") {
    const yoke::bench::scratch_folder folder;
    const fs::path& top = folder.path();
    REQUIRE(::mkfifo((top / "pipe").c_str(), 0600) == 0);
    fs::create_symlink("pipe", top / "to pipe");
    fs::create_symlink("loop", top / "loop");
    fs::create_symlink("no folder/file", top / "astray");
    yoke::executor executor({yoke::host_device(1)});
    for (const std::string& name :
         std::vector<std::string>{"pipe", "to pipe", "loop", "astray", ".", "pipe/file", std::string(300, 'n')}) {
      CAPTURE(name);
      CHECK_THROWS_WITH_AS(yoke::save_profile(executor, top / name), Contains("cannot be written"), yoke::error);
    }
    CHECK_THROWS_AS(yoke::load_profile(executor, top / "loop"), yoke::error);
    CHECK(fs::is_fifo(top / "to pipe"));
    CHECK(fs::is_symlink(top / "astray"));
    CHECK(std::distance(fs::directory_iterator(top), {}) == 4);
  }
}

}  // namespace observe_test
