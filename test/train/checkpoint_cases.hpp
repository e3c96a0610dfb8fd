#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <limits>
#include <string>
#include <thread>

#include "scratch_folder.hpp"
#include "train/regression.hpp"

namespace training {

/// The same set-up each time, as in a program that is started again.
struct program {
  regression problem;
  yoke::executor executor{{yoke::emulated_device(), yoke::emulated_device({.memory_bytes = 3000})}};
  yoke::train::trainer fit;

  explicit program(const yoke::train::batch_options& batch = even_at(16), std::size_t samples = 200,
                   std::size_t columns = 5, std::uint64_t seed = 9)
      : problem(samples, columns),
        fit(executor, problem.weights, problem.data(), least_squares{}, yoke::train::adam{},
            {.learning_rate = 0.01, .batch = batch, .seed = seed}) {}
};

inline std::vector<float> uninterrupted(std::size_t passes) {
  program whole;
  whole.fit.run_to_pass(passes);
  return whole.problem.values();
}

struct saved_file {
  yoke::bench::scratch_folder folder;
  std::filesystem::path file = folder.path() / "my run.checkpoint";

  [[nodiscard]] std::string contents() const {
    std::ifstream in(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  void rewrite(const std::string& bytes) const { std::ofstream(file, std::ios::binary) << bytes; }
};

/// `child` runs in a process of its own, which `parent` may kill. Returns the signal that ended it, or 0.
inline int in_another_process(const std::function<void()>& child, const std::function<void(pid_t)>& parent) {
  const pid_t id = fork();
  REQUIRE(id >= 0);
  if (id == 0) {
    try {
      child();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  parent(id);
  int status = 0;
  REQUIRE(waitpid(id, &status, 0) == id);
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

TEST_SUITE_BEGIN("checkpoint");

TEST_CASE_FIXTURE(saved_file, "a resumed run has the same bits as one that never stopped") {
  program first;
  CHECK_FALSE(first.fit.load(file));
  take_steps(first.fit, 17);
  first.fit.save(file);

  program second(even_at(16), 200, 5, 1234);
  second.fit.set_learning_rate(5);
  REQUIRE(second.fit.load(file));
  CHECK(second.fit.progress().steps == 17);
  CHECK(second.fit.progress().passes == 1);
  second.fit.run_to_pass(3);
  CHECK(second.problem.values() == uninterrupted(3));

  take_steps(first.fit, 5);
  REQUIRE(first.fit.load(file));
  first.fit.run_to_pass(3);
  CHECK(first.problem.values() == uninterrupted(3));
}

TEST_CASE_FIXTURE(saved_file, "a checkpoint keeps what the controller has learnt") {
  program first({.base = 8});
  take_steps(first.fit, 60);
  first.fit.save(file);
  const std::string saved = contents();
  program second({.base = 12, .least = 8, .most = 256});
  second.fit.load(file);
  second.fit.save(file);
  CHECK(contents() == saved);
  CHECK(second.fit.progress().noise_scale == first.fit.progress().noise_scale);
  CHECK(second.fit.progress().noise_scale > 0);
}

TEST_CASE("a checkpoint of version 1 resumes") {
  program resumed;
  REQUIRE(resumed.fit.load(YOKE_SAMPLES "/checkpoint-v1.bin"));
  CHECK(resumed.fit.progress().steps == 17);
  resumed.fit.run_to_pass(3);
  check_close(resumed.problem.values(), uninterrupted(3));
  CHECK(yoke::detail::crc32_of("123456789") == 0xCBF43926);
}

TEST_CASE_FIXTURE(saved_file, "a damaged checkpoint is refused, and changes nothing") {
  program run;
  take_steps(run.fit, 3);
  run.fit.save(file);
  const std::string sound = contents();
  take_steps(run.fit, 1);
  const std::vector<float> before = run.problem.values();
  const auto check = [&](const std::string& bytes, const std::string& cause) {
    rewrite(bytes);
    check_refusal(file.string() + ": " + cause, [&] { run.fit.load(file); });
  };
  for (std::size_t i = 0; i < sound.size(); ++i) {
    std::string flipped = sound;
    flipped[i] = static_cast<char>(flipped[i] ^ 0x40);
    const char* const cause = i < 8 ? "not a yoke checkpoint" : "damaged";
    check(flipped, i / 8 == 1 ? "it is of version" : cause);
    check(sound.substr(0, i), i == 0 ? "it is empty" : cause);
  }
  check(sound + "\n", "damaged");
  check("\x1F\x8B\x08", "not a yoke checkpoint: it does not start with the mark that trainer::save writes");
  check_refusal("cannot be read", [&] { run.fit.load(folder.path()); });
  CHECK(run.problem.values() == before);
  CHECK(run.fit.progress().steps == 4);
}

TEST_CASE_FIXTURE(saved_file, "absurd fields behind a good checksum are refused, or harmless") {
  program run({.base = 8});
  take_steps(run.fit, 20);
  run.fit.save(file);
  const std::string sound = contents();
  conformance::random dice(1);
  std::size_t refused = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::string body = sound.substr(32);
    for (std::size_t at = dice.below(body.size()), end = std::min(at + dice.between(1, 8), body.size()); at < end; ++at)
      body[at] = static_cast<char>(dice.pick<std::uint64_t>({0, 0x7F, 0xFF, dice.next()}));
    yoke::detail::record_writer checksum;
    checksum.count(yoke::detail::crc32_of(body));
    rewrite(sound.substr(0, 24) + checksum.bytes() + body);
    try {
      run.fit.load(file);
    } catch (const yoke::error&) {
      ++refused;
      continue;
    }
    CHECK(std::ranges::all_of(run.problem.values(), [](float each) { return std::isfinite(each); }));
    try {
      take_steps(run.fit, 1);
    } catch (const yoke::error& stopped) {  // Huge parameters are possible, and their gradient overflows.
      CHECK(std::string(stopped.what()).find("not finite") != std::string::npos);
    }
  }
  CHECK(refused > 40);
  CHECK(refused < 400);
}

TEST_CASE_FIXTURE(saved_file, "parameters that are not finite do not replace a good checkpoint") {
  program run;
  run.fit.save(file);
  const std::string good = contents();
  run.problem.weights.write()[2] = std::numeric_limits<float>::quiet_NaN();
  check_refusal("not finite after step 0", [&] { run.fit.save(file); });
  CHECK(contents() == good);
}

TEST_CASE_FIXTURE(saved_file, "a checkpoint goes through a dangling link, and not into a pipe") {
  program run;
  const std::filesystem::path link = folder.path() / "latest";
  std::filesystem::create_symlink(file.filename(), link);
  CHECK_FALSE(run.fit.load(link));
  run.fit.save(link);
  CHECK(std::filesystem::is_symlink(link));
  CHECK(run.fit.load(file));

  const std::filesystem::path pipe = folder.path() / "pipe";
  REQUIRE(::mkfifo(pipe.c_str(), 0600) == 0);
  check_refusal("not a regular file", [&] { run.fit.save(pipe); });
  check_refusal("cannot be read", [&] { run.fit.load(pipe); });
  CHECK(std::filesystem::is_fifo(pipe));
}

TEST_CASE_FIXTURE(saved_file, "a checkpoint of another job is refused, and other files are not replaced") {
  program first;
  first.fit.save(file);
  check_refusal("number of samples is 200, and this trainer's is 201",
                [&] { program(even_at(16), 201).fit.load(file); });
  check_refusal("number of parameters is 5, and this trainer's is 6",
                [&] { program(even_at(16), 200, 6).fit.load(file); });
  yoke::train::trainer other(first.executor, first.problem.weights, first.problem.data(), least_squares{},
                             yoke::train::sgd{});
  check_refusal(R"(optimiser is "adam", and this trainer's is "sgd")", [&] { other.load(file); });

  rewrite("a year's notes");
  check_refusal("is not replaced", [&] { first.fit.save(file); });
  CHECK(contents() == "a year's notes");
  check_refusal("cannot be written", [&] { first.fit.save(folder.path() / "no such folder" / "run"); });
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("killed");

TEST_CASE_FIXTURE(saved_file, "a run killed at any moment resumes from its last checkpoint") {
  constexpr std::size_t passes = 12;
  conformance::random dice(2);
  std::size_t steps = 0;
  for (int life = 0; life < 30; ++life) {
    std::array<int, 2> news{};
    REQUIRE(pipe(news.data()) == 0);
    const auto train = [&] {
      program run;
      run.fit.load(file);
      if (run.fit.progress().passes < passes) {
        run.fit.run_until([&](const yoke::train::progress& now) {
          run.fit.save(file);
          return write(news[1], "s", 1) != 1 || now.passes == passes;
        });
      }
      close(news[1]);
      for (;;) pause();
    };
    std::size_t saves = 0;
    const auto kill_soon = [&](pid_t child) {
      close(news[1]);
      char byte = 0;
      for (std::size_t left = dice.below(4); left > 0; --left) saves += read(news[0], &byte, 1) == 1 ? 1 : 0;
      std::this_thread::sleep_for(std::chrono::microseconds(dice.below(2000)));
      kill(child, SIGKILL);
    };
    CHECK(in_another_process(train, kill_soon) == SIGKILL);
    close(news[0]);
    program survivor;
    survivor.fit.load(file);
    CHECK(survivor.fit.progress().steps >= steps + saves);
    steps = survivor.fit.progress().steps;
  }
  program last;
  REQUIRE(last.fit.load(file));
  last.fit.run_to_pass(passes);
  CHECK(last.problem.values() == uninterrupted(passes));
}

TEST_CASE_FIXTURE(saved_file, "a run killed in the middle of a write leaves the checkpoint before") {
  program().fit.save(file);
  const std::string before = contents();
  const auto write_too_much = [&] {
    program run;
    take_steps(run.fit, 2);
    const rlimit no_core{0, 0};
    const rlimit half{before.size() / 2, before.size() / 2};
    if (setrlimit(RLIMIT_CORE, &no_core) != 0 || setrlimit(RLIMIT_FSIZE, &half) != 0) return;
    if (std::signal(SIGXFSZ, SIG_DFL) != SIG_ERR) run.fit.save(file);
  };
  CHECK(in_another_process(write_too_much, [](pid_t /*child*/) {}) == SIGXFSZ);
  CHECK(contents() == before);
  CHECK(program().fit.load(file));
}

TEST_SUITE_END();

}  // namespace training
