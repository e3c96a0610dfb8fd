#pragma once

#include <yoke/detail/backend/emulated/backend.hpp>
#include <yoke/detail/memory/device_memory.hpp>

#include <cstddef>
#include <cstring>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace seeded {

/// Something that must never happen. It is no yoke::error, so nothing takes it for a reported fault.
struct violation : std::logic_error {
  using std::logic_error::logic_error;
};

inline void require(bool holds, const char* broken_rule) {
  if (!holds) throw violation(broken_rule);
}

/// Real bytes, poisoned when fresh, in blocks that it keeps track of.
class virtual_memory final : public yoke::detail::device_memory {
 public:
  using device_memory::device_memory;

  bool is_taken = false;  ///< By another process, so that nothing more can be allocated.

  void download(yoke::detail::host_block& /*host*/, std::byte* to, const std::byte* from, std::size_t bytes) override {
    require(!lost_, "a download from a lost device");
    require_live(from, bytes);
    std::memcpy(to, from, bytes);
  }

  [[nodiscard]] bool lost() const override { return lost_; }

  void lose() {
    lost_ = true;
    for (auto& [start, block] : blocks_) std::memset(block.data(), yoke::detail::poison_byte, block.size());
  }

  void require_live(const std::byte* start, std::size_t bytes) const {
    const auto next = blocks_.upper_bound(start);
    require(next != blocks_.begin() && start + bytes <= std::prev(next)->first + std::prev(next)->second.size(),
            "a command touches device memory that is not allocated");
  }

  void require_all_returned() const {
    require(!freed_wrongly_, "device memory was freed twice, or with another size");
    require(blocks_.empty() && used() == 0, "device memory has leaked");
  }

 private:
  std::byte* do_allocate(std::size_t bytes) noexcept override {
    if (is_taken) return nullptr;
    std::vector<std::byte> block(bytes, static_cast<std::byte>(yoke::detail::poison_byte));
    std::byte* const start = block.data();
    blocks_.emplace(start, std::move(block));
    return start;
  }

  void do_release(std::byte* start, std::size_t bytes) noexcept override {
    const auto block = blocks_.extract(start);
    freed_wrongly_ = freed_wrongly_ || block.empty() || block.mapped().size() != bytes;
  }

  std::map<const std::byte*, std::vector<std::byte>> blocks_;
  bool lost_ = false;
  bool freed_wrongly_ = false;
};

}  // namespace seeded
