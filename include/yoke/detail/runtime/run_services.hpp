#pragma once

#include <yoke/detail/process/fork.hpp>
#include <yoke/detail/process/thread_cache.hpp>
#include <yoke/detail/runtime/device_loads.hpp>
#include <yoke/detail/runtime/run_queue.hpp>

#include <exception>
#include <memory>
#include <thread>

namespace yoke::detail {

/// What an executor's runs have in common, apart from the devices. Handles share it, since the last run of an executor
/// that is gone closes the devices from one of these threads.
struct run_services {
  device_loads loads;
  thread_cache threads;
  run_queue background{threads, loads};

  static std::shared_ptr<run_services> make() { return {new run_services, destroy}; }

 private:
  /// It waits for its threads, so when the last owner is one of those another has to do it.
  static void destroy(run_services* services) noexcept {
    if (!services->threads.is_callers()) {
      delete services;
      return;
    }
    try {
      std::thread([services] { delete services; }).detach();
    } catch (const std::exception&) {
      never_destroy(services);
    }
  }
};

}  // namespace yoke::detail
