#include "gpu_view.hpp"

#include <algorithm>
#include <cstdio>

#include "modules.hpp"

namespace cuda_double {
namespace {

template <class Blocks>
std::optional<ptx::region> region_in(const Blocks& blocks, address at) {
  const auto found = block_holding(blocks, at);
  if (found == blocks.end()) return std::nullopt;
  return ptx::region{found->first, found->second.bytes, backing_of(found->first)};
}

}  // namespace

// What is mapped counts, since a block that has been freed on a stream lives until the stream gets there.
std::optional<ptx::region> gpu_view::region_at(address at) {
  if (const std::optional<int> owner = gpu_of(at)) {
    if (*owner != ordinal_ && !may_use_peer(*owner, at)) return std::nullopt;
    return region_in(world_.gpu_at(*owner).addresses.blocks(), at);
  }
  if (const auto pinned = region_in(world_.pinned_blocks, at)) return pinned;
  if (const auto from_malloc = region_in(gpu_.heap, at)) return from_malloc;
  return registered().managed_variable_at(at);
}

bool gpu_view::may_use_peer(int owner, address at) const {
  const auto block = block_holding(world_.device_blocks, at);
  const bool pooled = block != world_.device_blocks.end() && block->second.from;
  return pooled ? block->second.from->readers.contains(ordinal_) : gpu_.peers.contains(owner);
}

address gpu_view::address_of(ptx::program& owner, const ptx::variable& declared) {
  if (declared.managed) return registered().managed(owner, declared).begin;
  const auto [found, is_new] = gpu_.variables.try_emplace(&declared);
  if (is_new) {
    found->second = gpu_.addresses.map(declared.bytes);
    world_.device_blocks[found->second] = {.bytes = declared.bytes, .gpu = ordinal_, .is_variable = true};
    owner.initialize(declared, {backing_of(found->second), declared.bytes},
                     [&](const ptx::variable& other) { return address_of(owner, other); });
  }
  return found->second;
}

address gpu_view::allocate(std::size_t bytes) {
  if (bytes == 0 || bytes > gpu_.limits.at(cudaLimitMallocHeapSize) - gpu_.heap_bytes) return 0;
  std::vector storage(bytes, poison);
  const address start = cuda_double::address_of(storage.data());
  gpu_.heap[start] = {bytes, std::move(storage)};
  gpu_.heap_bytes += bytes;
  return start;
}

bool gpu_view::release(address block) {
  const auto freed = gpu_.heap.extract(block);
  if (freed) gpu_.heap_bytes -= freed.mapped().bytes;
  return !freed.empty();
}

void gpu_view::print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace cuda_double
