#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/host/backend.hpp>
#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/device/device_traits.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace yoke::detail {

/// An executor's open back ends.
class device_set {
 public:
  std::vector<std::unique_ptr<backend>> backends;
  std::vector<std::string> notes;
  bool has_stand_in = false;  ///< The last is not the user's, and only runs host tasks.

  /// Without descriptors: every GPU that opens, and the CPU less a core for each.
  device_set(const std::optional<std::vector<device_descriptor>>& descriptors, completion_sink& sink) try {
    if (descriptors) {
      for (const device_descriptor& descriptor : *descriptors) add(descriptor.kind, descriptor.open(sink));
    } else {
      open_all(sink);
    }
    has_stand_in = callers_ == nullptr;
    if (has_stand_in) add(device_kind::host, std::make_unique<host_backend>(sink, "host", 1));
  } catch (const std::system_error& cause) {
    fail_to_start(cause);
  }

  /// The same devices, for runs beside those on `first`.
  device_set(const device_set& first, completion_sink& sink) try : has_stand_in(first.has_stand_in) {
    for (std::size_t i = 0; i < first.backends.size(); ++i) add(first.kinds_[i], first.backends[i]->twin(sink));
  } catch (const std::system_error& cause) {
    fail_to_start(cause);
  }

  /// The first host device has no thread of its own: the caller of run() would only sleep, and waking another is slow.
  [[nodiscard]] worker& callers_device() const { return callers_->own_worker(); }

  [[nodiscard]] std::size_t callers_position() const { return callers_position_; }

  /// Of the user's devices.
  [[nodiscard, gnu::cold]] std::vector<device_info> info() const {
    std::vector<device_info> all;
    for (std::size_t i = 0; i < backends.size() - (has_stand_in ? 1 : 0); ++i) {
      const device_traits& own = backends[i]->traits();
      const std::size_t threads =
          kinds_[i] == device_kind::host ? static_cast<host_backend&>(*backends[i]).threads() : 1;
      all.push_back({own.name, kinds_[i], threads, own.memory ? own.memory->budget() : 0, own.speed_hint});
    }
    return all;
  }

  [[nodiscard]] std::vector<backend*> pointers() const {
    std::vector<backend*> all;
    all.reserve(backends.size());
    for (const auto& each : backends) all.push_back(each.get());
    return all;
  }

 private:
  [[noreturn]] static void fail_to_start(const std::system_error& cause) {
    throw error(std::string("a device's thread cannot be started: ") + cause.what());
  }

  void open_all(completion_sink& sink) {
    gpu_discovery discovered = find_gpus();
    notes = std::move(discovered.notes);
    for (const device_descriptor& descriptor : discovered.usable) {
      try {
        add(descriptor.kind, descriptor.open(sink));
      } catch (const error& unusable) {
        notes.push_back(descriptor.name + " is left out: " + unusable.what());
      }
    }
    const std::size_t threads = usable_cores() - std::min(usable_cores() - 1, backends.size());
    add(device_kind::host, std::make_unique<host_backend>(sink, host_name(threads), threads));
  }

  void add(device_kind kind, std::unique_ptr<backend> opened) {
    if (kind == device_kind::host) {
      auto& on_host = static_cast<host_backend&>(*opened);
      if (callers_ == nullptr) {
        callers_ = &on_host;
        callers_position_ = backends.size();
      } else {
        on_host.own_worker().start_thread();
      }
    }
    kinds_.push_back(kind);
    backends.push_back(std::move(opened));
  }

  std::vector<device_kind> kinds_;
  host_backend* callers_ = nullptr;
  std::size_t callers_position_ = 0;
};

}  // namespace yoke::detail
