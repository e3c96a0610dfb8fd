#pragma once

#include <yoke/detail/backend/backend.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <utility>

namespace yoke::detail {

/// Simulated commands move no bytes, so every block has this address.
inline std::byte* simulated_address() {
  static std::byte nowhere;
  return &nowhere;
}

/// It holds no bytes, so a download leaves the host's as they were.
class simulated_memory final : public device_memory {
 public:
  /// Told of each download between epochs, with its offsets in the block.
  using download_listener = std::function<void(const host_block&, range)>;

  explicit simulated_memory(std::size_t budget, download_listener on_download = nullptr)
      : device_memory(budget), on_download_(std::move(on_download)) {}

  void download(host_block& host, std::byte* to, const std::byte* /*from*/, std::size_t bytes) override {
    if (!on_download_) return;
    const auto first = static_cast<std::size_t>(to - host.data);
    on_download_(host, {first, first + bytes});
  }

 private:
  std::byte* do_allocate(std::size_t /*bytes*/) override { return simulated_address(); }
  void do_release(std::byte* /*block*/, std::size_t /*bytes*/) noexcept override {}

  download_listener on_download_;
};

/// It takes every task, and runs no body. The devices that queue ahead can follow each other, as GPUs can.
class simulated_backend final : public backend {
 public:
  simulated_backend(device_traits traits, bool has_peer_links, std::function<void(command&)> submit)
      : traits_(std::move(traits)), has_peer_links_(has_peer_links), submit_(std::move(submit)) {}

  [[nodiscard]] const device_traits& traits() const override { return traits_; }
  [[nodiscard]] std::unique_ptr<backend> twin(completion_sink& /*sink*/) override {
    throw error("a simulation has one run at a time");
  }
  [[nodiscard]] std::string unsupported_reason(const task& /*job*/) override { return {}; }
  [[nodiscard]] bool can_follow(const backend& other) const override {
    return traits_.queues_ahead && other.traits().queues_ahead;
  }
  [[nodiscard]] bool connect(backend& other) override {
    return has_peer_links_ && traits_.memory && other.traits().memory;
  }
  void submit(command& next) override { submit_(next); }

 private:
  device_traits traits_;
  bool has_peer_links_;
  std::function<void(command&)> submit_;
};

}  // namespace yoke::detail
