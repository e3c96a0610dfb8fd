#pragma once

#include <yoke/detail/backend/backend.hpp>
#include <yoke/detail/backend/simulated/world.hpp>

#include <cstddef>
#include <memory>
#include <string>

namespace yoke::detail {

/// Simulated commands move no bytes, so every block has this address.
inline std::byte* simulated_address() {
  static std::byte nowhere;
  return &nowhere;
}

class simulated_memory final : public device_memory {
 public:
  using device_memory::device_memory;

  void download(host_block& /*host*/, std::byte* /*to*/, const std::byte* /*from*/, std::size_t /*bytes*/) override {}

 private:
  std::byte* do_allocate(std::size_t /*bytes*/) noexcept override { return simulated_address(); }
  void do_release(std::byte* /*block*/, std::size_t /*bytes*/) noexcept override {}
};

/// Tells the dispatcher what a real host would: the size of a device's memory and whether it has a link.
class simulated_backend final : public backend {
 public:
  simulated_backend(simulated_world& world, const scenario_device& truth, bool has_peer_links)
      : world_(&world), has_peer_links_(has_peer_links) {
    traits_.name = traits_.identity = truth.name;
    if (truth.memory) traits_.memory = std::make_shared<simulated_memory>(truth.memory->bytes);
    traits_.max_lanes = simulated_world::lanes;
    traits_.queues_ahead = true;
  }

  [[nodiscard]] const device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<backend> twin(completion_sink& /*sink*/) override {
    throw error("a simulation has one run at a time");
  }
  [[nodiscard]] std::string unsupported_reason(const task& /*job*/) override { return {}; }
  [[nodiscard]] bool can_follow(const backend& /*other*/) const override { return true; }
  [[nodiscard]] bool connect(backend& other) override {
    return has_peer_links_ && traits_.memory && other.traits().memory;
  }
  void submit(command& next) noexcept override { world_->submit(next); }

 private:
  simulated_world* world_;
  bool has_peer_links_;
  device_traits traits_;
};

}  // namespace yoke::detail
