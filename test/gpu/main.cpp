#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <yoke/detail/device/device_descriptor.hpp>

#include <iostream>

// Without a GPU no test runs, and the exit code says "skipped" to CTest and to the bundle's script.
int main(int argc, char** argv) {
  constexpr int skipped = 77;
  const yoke::detail::gpu_discovery discovered = yoke::detail::find_gpus();
  if (discovered.usable.empty()) {
    for (const std::string& note : discovered.notes) std::cout << "skipped: " << note << '\n';
    return skipped;
  }
  return doctest::Context(argc, argv).run();
}
