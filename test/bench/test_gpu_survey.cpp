// What `yoke-bench devices` does with GPUs, on the stand-in for the CUDA runtime.
#include <doctest/doctest.h>
#include <yoke/detail/backend/cuda/registrar.hpp>

#include <cstddef>
#include <string>

#include "cuda_double/runtime/machine.hpp"
#include "devices/survey.hpp"

namespace yoke::bench {
namespace {

using cuda_double::mebibyte;
using cuda_double::peer_link;

survey survey_gpus() { return survey_devices(detail::find_gpus().usable, 2 * mebibyte, 2); }

TEST_CASE("GPUs' links are measured at their true rates, by the route that a run would take") {
  for (const peer_link link : {peer_link::good, peer_link::none, peer_link::corrupting}) {
    const cuda_double::machine host({.gpus = {{}, {.pools = false}}, .links = link, .link_bytes_per_second = 6e9});
    const survey found = survey_gpus();
    REQUIRE(found.links.size() == 6);
    for (const surveyed_link& each : found.links) {
      CHECK(each.through_host == (each.from && each.to && link != peer_link::good));
      const double gb_s = static_cast<double>(each.bytes) / each.seconds / 1e9;
      CHECK(gb_s == doctest::Approx(each.through_host ? 3 : 6).epsilon(0.05));
    }
    CHECK(found.devices.at(1).uuid.starts_with("GPU-"));
    CHECK(host.stats().pageable_copy_bytes == 0);
  }
}

TEST_CASE("a GPU that does not open is listed with the reason, and the others are measured") {
  const cuda_double::machine host({.gpus = {{.opens = false}, {.registers_host_memory = false}}});
  const survey found = survey_gpus();
  CHECK(found.devices.at(0).problem.find("opening the GPU failed") != std::string::npos);
  CHECK(found.devices.at(1).problem.empty());
  CHECK(found.links.size() == 2);
}

TEST_CASE("a GPU that the program has no code for gets advice") {
  const cuda_double::machine host;
  detail::load_any_kernel = []() -> int { return cudaErrorNoKernelImageForDevice; };
  const survey found = survey_gpus();
  detail::load_any_kernel = nullptr;
  CHECK(found.devices.at(0).problem.find("to CMAKE_CUDA_ARCHITECTURES") != std::string::npos);
}

TEST_CASE("a fault in the middle of a survey is reported, and leaks nothing") {
  cuda_double::machine host({.gpus = {{}, {}}});
  const auto gpus = detail::find_gpus().usable;
  host.fail_call(100, cuda_double::fault::sticky);
  const survey found = survey_devices(gpus, mebibyte, 2);
  CHECK(!host.failed_call().empty());
  CHECK(!(found.devices.at(0).problem + found.devices.at(1).problem).empty());
  CHECK(found.links.size() < 6);
}

}  // namespace
}  // namespace yoke::bench
