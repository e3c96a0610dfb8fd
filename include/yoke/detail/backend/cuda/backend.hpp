#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/cuda/image_probe.hpp>
#include <yoke/detail/backend/cuda/peer_link.hpp>
#include <yoke/detail/backend/cuda/player.hpp>
#include <yoke/detail/backend/cuda/stream_pool.hpp>
#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/detail/instruction/gpu_streams.hpp>
#include <yoke/detail/util/finite.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

namespace yoke::detail {

/// One GPU, or some of its SMs, as a device. Commands go to streams by kind, so that copies overlap kernels.
class cuda_backend final : public backend {
 public:
  static constexpr std::size_t max_lanes = gpu_streams::lanes;

  /// Throws yoke::error when the GPU is unusable.
  cuda_backend(completion_sink& sink, const gpu_settings& settings)
      : cuda_backend(sink, std::make_shared<shared_state>(settings)) {}

  [[nodiscard]] std::unique_ptr<backend> twin(completion_sink& sink) override {
    return std::unique_ptr<backend>(new cuda_backend(sink, shared_));
  }

  [[nodiscard]] const device_traits& traits() const override { return traits_; }

  [[nodiscard]] std::string unsupported_reason(const task& job) override {
    if (job.on_cuda == nullptr) {
      return job.chunked ? "its body takes no cuda_chunk; add one that does with yoke::kernels"
                         : "it has no GPU code; compile the file that adds it with nvcc, and avoid long double";
    }
    if (device_.memory->lost()) return device_.memory->health().fault();
    const kernel_loader load = job.load_kernel != nullptr ? job.load_kernel : load_any_kernel.load();
    if (load == nullptr || shared_->loaded.contains(load)) return {};
    cudaError_t status = cudaSuccess;
    device_.memory->call([&](cuda_memory::tools& /*unused*/) {
      status = static_cast<cudaError_t>(load());
      device_.memory->health().succeeded(status);
    });
    if (status != cudaSuccess) return why_not_loaded(status, device_.settings.gpu.architecture);
    shared_->loaded.insert(load);
    return {};
  }

  [[nodiscard]] bool can_follow(const backend& other) const override {
    return dynamic_cast<const cuda_backend*>(&other) != nullptr;
  }

  [[nodiscard]] bool connect(backend& other) override {
    auto* const peer = dynamic_cast<cuda_backend*>(&other);
    if (peer == nullptr) return false;
    if (peer->device_.memory->ordinal() == device_.memory->ordinal()) return true;
    auto& links = shared_->links;
    if (const auto known = links.find(&peer->device_); known != links.end()) return known->second;
    return links[&peer->device_] = peer->shared_->links[&device_] =
               open_peer_link(*device_.memory, *peer->device_.memory);
  }

  void submit(command& next) override {
    stream_pool& pool = pool_at(gpu_streams::of(next.step()));
    auto posted = std::make_unique<pending_command>(next);
    posted->after.reserve(next.after.size());
    for (const predecessor& link : next.after)
      posted->after.push_back(std::static_pointer_cast<command_event>(link.earlier->token));
    next.token = posted->own;
    pool.post(std::move(posted));
  }

  [[nodiscard]] std::unique_ptr<step_player> make_player() override {
    return std::make_unique<cuda_player>(device_,
                                         [this](std::size_t stream) -> stream_pool& { return pool_at(stream); });
  }

 private:
  /// What a back end shares with its twins.
  struct shared_state {
    explicit shared_state(const gpu_settings& settings) : device{settings, cuda_memory::open(settings)} {}
    shared_state(const shared_state&) = delete;
    shared_state& operator=(const shared_state&) = delete;

    ~shared_state() {
      device.memory->call([&](cuda_memory::tools& /*unused*/) {
        device.values.clear();
        device.clock.clear();
      });
      device.memory->stop_caching();
    }

    open_gpu device;
    std::set<kernel_loader> loaded;
    std::map<const open_gpu*, bool> links;
    std::size_t lanes_taken = 0;
  };

  cuda_backend(completion_sink& sink, std::shared_ptr<shared_state> shared)
      : sink_(sink),
        shared_(std::move(shared)),
        device_(shared_->device),
        traits_(traits_of(device_)),
        first_lane_(shared_->lanes_taken) {
    shared_->lanes_taken += max_lanes;
  }

  stream_pool& pool_at(std::size_t stream) {
    if (!pools_[stream]) {
      sm_partition* const partition = stream < max_lanes ? device_.settings.partition.get() : nullptr;
      pools_[stream] = std::make_unique<stream_pool>(device_, sink_, partition, first_lane_ + stream);
    }
    return *pools_[stream];
  }

  static device_traits traits_of(const open_gpu& device) {
    constexpr double core_equivalent_ghz = 1.5;  // An SM at this clock is worth about one CPU core.
    constexpr double watchdog_seconds = 0.25;    // Watchdogs bite after two seconds or more.
    const gpu_info& gpu = device.settings.gpu;
    const double longest_item = gpu.has_watchdog ? watchdog_seconds : forever;
    return {.name = gpu.name,
            .identity = gpu.uuid,
            .memory = device.memory,
            .speed_hint = std::max(gpu.sm_count * gpu.clock_ghz / core_equivalent_ghz, 1.0),
            .max_lanes = max_lanes,
            .queues_ahead = true,
            .slow_first_item = true,
            .max_item_seconds = positive_limit(device.settings.options.max_item_seconds.value_or(longest_item)),
            .architecture = gpu.architecture};
  }

  completion_sink& sink_;
  std::shared_ptr<shared_state> shared_;
  open_gpu& device_;
  device_traits traits_;
  std::size_t first_lane_;
  std::array<std::unique_ptr<stream_pool>, gpu_streams::count> pools_;  // Started by their first command.
};

/// A named type, so that partition() can get the settings back out of a descriptor.
struct gpu_opener {
  gpu_settings settings;

  std::unique_ptr<backend> operator()(completion_sink& sink) const {
    return std::make_unique<cuda_backend>(sink, settings);
  }
};

inline device_descriptor descriptor_for(const gpu_settings& settings) {
  return {device_kind::cuda, settings.gpu.name, gpu_opener{settings}, settings.gpu.uuid};
}

}  // namespace yoke::detail
