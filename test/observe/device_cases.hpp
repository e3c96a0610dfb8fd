#pragma once

#include <string>
#include <utility>
#include <vector>

#include "support.hpp"

namespace observe_test {

/// The names of the devices that a value of YOKE_DEVICES gives, or the error.
inline doctest::String named_by(const std::string& value) {
  const variable setting("YOKE_DEVICES", value);
  try {
    std::string names;
    const auto descriptors = yoke::detail::descriptors_from_environment();
    for (const auto& descriptor : descriptors.value()) names += '[' + descriptor.name + ']';
    return text(names);
  } catch (const yoke::error& refusal) {
    return refusal.what();
  }
}

TEST_SUITE("devices") {
  TEST_CASE("YOKE_DEVICES chooses for a default executor, and for no other") {
    const variable setting("YOKE_DEVICES", " CPU:3 , Emulated: slowdown = 2.5 :memory=2 KiB:link=12\r");
    counting work;
    yoke::executor runner;
    const yoke::report run = runner.run(work.graph);
    REQUIRE(run.devices().size() == 2);
    CHECK(run.devices()[0].name == "cpu x3");
    CHECK(run.devices()[1].name == "emulated 1/2.5");
    CHECK(yoke::detail::describe_devices(*yoke::detail::engine_of(runner))[1].memory_bytes == 2048);
    CHECK(yoke::executor({yoke::host_device(1)}).run(work.graph).devices().size() == 1);
    CHECK(work.counts.read().back() == 2);
  }

  TEST_CASE("unset and empty both leave the choice to yoke") {
    CHECK(named_by("cpu") == text('[' + yoke::host_device().name() + ']'));
    CHECK_FALSE(yoke::detail::descriptors_from_environment().has_value());
    const variable setting("YOKE_DEVICES", "");
    CHECK_FALSE(yoke::detail::descriptors_from_environment().has_value());
  }

  TEST_CASE("GPUs are numbered among the usable ones") {
    CHECK(named_by("gpu") == "YOKE_DEVICES \"gpu\": there is no usable GPU; the program was built without CUDA");
    yoke::detail::gpu_discovery_hook = [] {
      constexpr auto cuda = yoke::detail::device_kind::cuda;
      return yoke::detail::gpu_discovery{{{cuda, "a", nullptr}, {cuda, "b", nullptr}}, {"c is too old"}};
    };
    CHECK(named_by("gpu") == "[a][b]");
    CHECK(named_by("gpu:1,cpu:1,gpu:0") == "[b][cpu x1][a]");
    CHECK(named_by("gpu:2") == "YOKE_DEVICES \"gpu:2\": the usable GPUs are numbered 0 to 1; c is too old");
    yoke::detail::gpu_discovery_hook = nullptr;
  }

  TEST_CASE("bad text is refused with the variable, the device and the cause") {
    const std::vector<std::pair<std::string, const char*>> cases{
        {"tpu", "expected cpu[:THREADS]"},
        {"", "expected cpu[:THREADS]"},
        {"cpu:0", "1 to 4096"},
        {"cpu:", "1 to 4096"},
        {"cpu:1.5", "1 to 4096"},
        {"cpu:2:3", "1 to 4096"},
        {"cpu:99999999999999999999", "1 to 4096"},
        {"gpu:-1", "counted from 0"},
        {"emulated:slowdown=0.5", "at least 1"},
        {"emulated:slowdown=inf", "at least 1"},
        {"emulated:slowdown", "at least 1"},
        {"emulated:link=0", "positive"},
        {"emulated:link=nan", "positive"},
        {"emulated:memory=3 bananas", "such as 64MiB"},
        {"emulated:memory=1e30GB", "such as 64MiB"},
        {"emulated:speed=2", "expected slowdown=X"},
    };
    for (const auto& [device, cause] : cases) {
      const doctest::String message = named_by("cpu," + device);
      CHECK(message == Contains(text("YOKE_DEVICES \"" + device + "\": ")));
      CHECK(message == Contains(cause));
    }
    CHECK(named_by("\x1b[2J") == Contains("\"?[2J\""));
    std::string many = "cpu";
    for (int i = 0; i < 64; ++i) many += ",emulated";
    CHECK(named_by(many) == Contains("more than 64"));
  }

  TEST_CASE("a run refused for bad text changes nothing, and can be tried again") {
    counting work;
    yoke::executor runner;
    {
      const variable setting("YOKE_DEVICES", "tpu");
      CHECK_THROWS_WITH_AS(runner.run(work.graph), Contains("YOKE_DEVICES"), yoke::error);
    }
    runner.run(work.graph);
    CHECK(work.counts.read().back() == 1);
  }
}

}  // namespace observe_test
