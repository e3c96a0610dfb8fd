#include <doctest/doctest.h>
#include <yoke/detail/backend/backend.hpp>
#include <yoke/error.hpp>

#include <cstddef>
#include <cstring>
#include <fstream>
#include <memory>
#include <new>
#include <string>
#include <thread>

#include "devices/survey.hpp"
#include "refusal.hpp"
#include "report/trace.hpp"
#include "scratch_folder.hpp"

namespace yoke::bench {
namespace {

struct link_truth {
  double up_bytes_per_second = 1e9;
  double down_bytes_per_second = 1e9;
  bool drops_peer_copies = false;
  bool fails = false;
};

class heap_memory final : public detail::device_memory {
 public:
  using device_memory::device_memory;
  void download(detail::host_block& /*host*/, std::byte* to, const std::byte* from, std::size_t bytes) override {
    std::memcpy(to, from, bytes);
  }

 private:
  std::byte* do_allocate(std::size_t bytes) noexcept override { return new (std::nothrow) std::byte[bytes]; }
  void do_release(std::byte* block, std::size_t /*bytes*/) noexcept override { delete[] block; }
};

/// Really copies, and reports virtual times.
class known_link final : public detail::backend {
 public:
  known_link(detail::completion_sink& sink, link_truth truth) : sink_(&sink), truth_(truth) {}

  [[nodiscard]] const detail::device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<backend> twin(detail::completion_sink& /*sink*/) override { return nullptr; }
  [[nodiscard]] std::string unsupported_reason(const detail::task& /*job*/) override { return {}; }
  [[nodiscard]] bool connect(backend& /*other*/) override { return truth_.drops_peer_copies; }

  void submit(detail::command& next) noexcept override {
    const detail::instruction& copy = next.step();
    if (copy.what != detail::action::peer) std::memcpy(copy.to, copy.from, copy.bytes);
    const bool down = copy.what == detail::action::download;
    const double rate = down ? truth_.down_bytes_per_second : truth_.up_bytes_per_second;
    detail::outcome result{.start = 1, .end = 1 + static_cast<double>(copy.bytes) / rate};
    if (truth_.fails) result.error = std::make_exception_ptr(error("the link is down"));
    reporter_ = std::jthread([this, &next, result] { sink_->complete(next, result); });
  }

 private:
  detail::completion_sink* sink_;
  link_truth truth_;
  detail::device_traits traits_{.memory = std::make_shared<heap_memory>(1 << 20)};
  std::jthread reporter_;
};

detail::device_descriptor linked_by(link_truth truth) {
  return {detail::device_kind::emulated, "card",
          [truth](detail::completion_sink& sink) { return std::make_unique<known_link>(sink, truth); }};
}

TEST_CASE("a survey finds the rate of each direction, and adds up a route through the host") {
  const survey found = survey_devices({linked_by({8e9, 4e9}), linked_by({2e9, 1e9})}, 80'000, 3);
  REQUIRE(found.links.size() == 6);
  const auto check_link = [&](std::size_t i, const surveyed_link& ends, double microseconds) {
    const surveyed_link& link = found.links[i];
    CHECK((link.from == ends.from && link.to == ends.to && link.through_host == ends.through_host));
    CHECK(link.seconds * 1e6 == doctest::Approx(microseconds));
    CHECK(link.small_seconds * 1e6 == doctest::Approx(microseconds * 4096 / 80'000));
  };
  check_link(0, {.to = 0}, 10);
  check_link(1, {.from = 0}, 20);
  check_link(2, {.to = 1}, 40);
  check_link(3, {.from = 1}, 80);
  check_link(4, {0, 1, true}, 20 + 40);
  check_link(5, {1, 0, true}, 80 + 10);
}

TEST_CASE("a survey goes on past a device that fails") {
  const survey found = survey_devices({linked_by({.fails = true}), linked_by({})}, 8192, 1);
  CHECK(found.devices.at(0).problem == "the link is down");
  CHECK(found.devices.at(1).problem.empty());
  CHECK(found.links.size() == 2);
}

TEST_CASE("a survey notices a copy that does not arrive") {
  check_refusal<wrong_result>([] { survey_devices({linked_by({}), linked_by({.drops_peer_copies = true})}, 8192, 1); },
                              {"from card to card", "has changed"});
}

TEST_CASE("a trace with too many events gives its first ones, and says so") {
  const scratch_folder folder;
  const std::string path = folder.path() / "trace";
  const std::string span = R"({"ph":"X","name":"s","pid":0,"tid":0,"dur":1,"ts":)";
  std::ofstream(path) << R"({"yokeTraceVersion":1,"traceEvents":[)" << span << "7}," << span << "5}," << span << "3}]}";
  const trace run = read_trace(path, 2);
  const auto& spans = run.devices.at(0).streams.at(0).spans;
  REQUIRE(spans.size() == 2);
  CHECK(spans[0].start == 5);
  CHECK(spans[1].start == 7);
  CHECK(run.notes.at(0) == "Only the first 2 of the trace's 3 events are shown.");
}

}  // namespace
}  // namespace yoke::bench
