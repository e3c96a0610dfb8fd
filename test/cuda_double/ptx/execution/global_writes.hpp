#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include "access.hpp"
#include "thread_order.hpp"

namespace cuda_double::ptx {

/// A kernel's plain writes to global memory. A thread that reads another's with nothing between has missed a barrier or
/// an atomic, though the result is right for most interleavings.
class global_writes {
 public:
  void note_write(const access& made, std::size_t block, const stamp& by);
  /// Throws on a race.
  void check_read(const access& wanted, std::size_t block, const stamp& by, const thread_order& order);
  /// After a fence, other blocks may read what this one has written.
  void note_release(std::size_t block, std::uint32_t time) { released_at_[block] = time; }

 private:
  static constexpr std::size_t word_bytes = 4;
  static constexpr std::size_t page_bytes = 4096;

  /// The latest to a word. Writes to its other bytes are forgotten.
  struct write {
    stamp by;
    std::uint32_t block = 0;
    std::uint8_t bytes = 0;  ///< A bit for each.
  };
  using page = std::array<write, page_bytes / word_bytes>;

  static std::uint8_t bytes_in_word(const access& made);
  /// Null if it has not been written.
  page* find_page(address at);

  std::unordered_map<address, std::unique_ptr<page>> pages_;
  std::unordered_map<std::size_t, std::uint32_t> released_at_;  // By block.
  address latest_number_ = 0;
  page* latest_ = nullptr;
};

}  // namespace cuda_double::ptx
