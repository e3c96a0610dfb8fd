#include "cuda_double/runtime/machine.hpp"
#include "gpu_host.hpp"

training::gpu_host training::open_gpu_host(peers wish) {
  using cuda_double::peer_link;
  const auto machine = std::make_shared<cuda_double::machine>(cuda_double::machine_spec{
      .gpus = {{}, {}, {}}, .links = wish == peers::linked ? peer_link::good : peer_link::none});
  const auto count_kernels = [machine] {
    std::size_t kernels = 0;
    for (const auto& gpu : machine->stats().gpus) kernels += gpu.kernels;
    return kernels;
  };
  return {machine, count_kernels};
}
