#pragma once

#include "../ptx/device.hpp"
#include "world.hpp"

namespace cuda_double {

/// One of a machine's GPUs, as its kernels see it.
class gpu_view final : public ptx::device {
 public:
  gpu_view(world& w, int ordinal) : world_(w), ordinal_(ordinal), gpu_(w.gpu_at(ordinal)) {}

  std::optional<ptx::region> region_at(address at) override;
  address address_of(ptx::program& owner, const ptx::variable& declared) override;
  address allocate(std::size_t bytes) override;
  bool release(address block) override;
  void print(std::string_view text) override;

 private:
  [[nodiscard]] bool may_use_peer(int owner, address at) const;

  world& world_;
  int ordinal_;
  gpu& gpu_;
};

}  // namespace cuda_double
