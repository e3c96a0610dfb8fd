#include <doctest/doctest.h>

#include <cstddef>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

#include "input/machine_options.hpp"
#include "output.hpp"
#include "paced/paced_loop.hpp"
#include "refusal.hpp"
#include "timing.hpp"
#include "workloads/check.hpp"
#include "workloads/wide_sum.hpp"

namespace yoke::bench {
namespace {

TEST_CASE("a policy carries its settings") {
  using enum policy_choice::family;
  CHECK(parse_policy("Even").kind == even);
  CHECK(parse_policy("dynamic:32").chunks == 32U);
  CHECK(parse_policy("guided:1,1").kind == weighted_guided);
  CHECK(parse_policy("static:3, 0.5").kind == static_weighted);
  CHECK(parse_policy("static:3, 0.5").weights == std::vector{3.0, 0.5});
  for (const std::string bad : {"best", "even:2", "static", "static:1,-1", "dynamic:0"}) {
    check_refusal([&] { parse_policy(bad); }, {"--policy \"" + bad + '"'});
  }
}

TEST_CASE("the check against the serial version notices any difference") {
  const std::vector serial{1.0, 2.0};
  CHECK_NOTHROW(require_equal("job", serial, serial));
  check_refusal<wrong_result>([&] { require_equal("job", {1, 2 + 0x1p-51}, serial); }, {"job", "value 1"});
  check_refusal<wrong_result>([&] { require_equal("job", {1}, serial); }, {"1 values, not 2"});
  check_refusal<wrong_result>([&] { require_equal("job", {std::numeric_limits<double>::quiet_NaN(), 2}, serial); },
                              {"nan"});
}

TEST_CASE("a wide sum keeps what a double would round away") {
  wide_sum sum;
  for (const double value : {1e20, 1.0, -1e20}) sum = add_wide{}(sum, {value, 0});
  CHECK(sum.rounded() == 1);
}

TEST_CASE("the paced loop counts the indices that change worker") {
  constexpr std::size_t size = paced_loop::size;
  paced_loop loop({3, 1}, 1e-6);
  CHECK(loop.ideal_seconds() == 0.25e-6);
  const auto epoch = [&](std::size_t border) {
    loop.run_chunk(0, 0, border);
    loop.run_chunk(1, border, size);
    return loop.finish_epoch();
  };
  epoch(size / 2);
  CHECK(epoch(size / 2) == 0);
  CHECK(epoch(size / 4) == 0.25);
}

TEST_CASE("the paced loop refuses an index that is skipped or repeated") {
  paced_loop loop({1}, 1e-6);
  loop.run_chunk(0, 0, paced_loop::size - 1);
  SUBCASE("skipped") {
    check_refusal<wrong_result>([&] { loop.finish_epoch(); }, {"index 16383 ran 0 times"});
  }
  SUBCASE("repeated") {
    loop.run_chunk(0, 7, paced_loop::size);
    check_refusal<wrong_result>([&] { loop.finish_epoch(); }, {"index 7 ran 2 times"});
  }
}

TEST_CASE("timed steps take turns in alternating order") {
  std::string order;
  const timed_step first{[&] { order += 'a'; }, [&] { order += '('; }, [&] { order += ')'; }};
  const auto seconds = time_in_turns({first, {.body = [&] { order += 'b'; }}}, 3, 2);
  CHECK(order == "(aa)bbbb(aa)(aa)bb");
  CHECK(seconds.at(1).size() == 3);
  check_refusal([] { time_in_turns({{.body = [] { throw bad_input("from the body"); }}}, 1); }, {"from the body"});
}

TEST_CASE("the median of an even count lies between the middle two") {
  CHECK(median({9, 1, 2}) == 2);
  CHECK(median({9, 1, 2, 4}) == 3);
}

TEST_CASE("a table aligns its columns") {
  table rows({"name", "ms"});
  rows.add_row({"a", fixed(12.345, 1)});
  std::ostringstream text;
  text << rows;
  CHECK(text.str() == "name    ms\na     12.3\n");
  rows.add_row({"ж\x1b\n", "µ"});
  text.str("");
  text << rows;
  CHECK(text.str() == "name    ms\na     12.3\nж??      µ\n");
}

}  // namespace
}  // namespace yoke::bench
