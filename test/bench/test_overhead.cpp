#include <doctest/doctest.h>

#include <csignal>
#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "overhead/child_process.hpp"
#include "overhead/empty_graph.hpp"
#include "overhead/small_loop.hpp"
#include "refusal.hpp"

namespace yoke::bench {
namespace {

TEST_CASE("the empty graphs have the shapes of their names") {
  CHECK(empty_graph::chain(3) == empty_graph::dependencies{{}, {0}, {1}});
  CHECK(empty_graph::independent(3) == empty_graph::dependencies{{}, {}, {}});
  CHECK(empty_graph::wavefront(2) == empty_graph::dependencies{{}, {0}, {0}, {1, 2}});
}

TEST_CASE("an empty graph notices a task that is early, missed or repeated") {
  empty_graph work(empty_graph::wavefront(2));
  const auto check_order = [&](const std::vector<std::size_t>& order) {
    work.check("it", [&] {
      for (const std::size_t id : order) work.run_task(id);
    });
  };
  check_refusal<wrong_result>([&] { check_order({0, 1, 3, 2}); }, {"it ran a task before one that it waits for"});
  check_refusal<wrong_result>([&] { check_order({0, 1, 2}); }, {"it ran task 3 0 times"});
  check_refusal<wrong_result>([&] { check_order({0, 1, 1, 2, 3}); }, {"it ran task 1 2 times"});
  CHECK_NOTHROW(check_order({0, 2, 1, 3}));
}

TEST_CASE("a small loop notices a missed epoch") {
  small_loop work(2);
  work.y = {3, 6};
  CHECK_NOTHROW(work.check("it", 3));
  check_refusal<wrong_result>([&] { work.check("it", 4); }, {"value 0 is 3, not 4"});
}

TEST_CASE("a child process gives back its text or its failure, and changes nothing here") {
  std::string text(200'000, 'x');  // More than a pipe holds.
  const std::string answer = in_child_process("job", [&] { return text += '!'; });
  CHECK((answer == text + '!'));

  const auto wrong = []() -> std::string { throw wrong_result("it differs"); };
  const auto killed = [] { return std::to_string(std::raise(SIGKILL)); };
  check_refusal<wrong_result>([&] { in_child_process("job", wrong); }, {"job: it differs"});
  check_refusal<std::runtime_error>([&] { in_child_process("job", killed); }, {"job: ended by signal 9"});
}

}  // namespace
}  // namespace yoke::bench
