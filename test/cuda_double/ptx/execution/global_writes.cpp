#include "global_writes.hpp"

#include <algorithm>
#include <string>

#include "../failure.hpp"
#include "lanes.hpp"

namespace cuda_double::ptx {

// Accesses are aligned, so one covers whole words or lies within one.
std::uint8_t global_writes::bytes_in_word(const access& made) {
  return static_cast<std::uint8_t>(low_bits(std::min(made.bytes, word_bytes)) << (made.at % word_bytes));
}

global_writes::page* global_writes::find_page(address at) {
  if (at / page_bytes == latest_number_) return latest_;
  latest_number_ = at / page_bytes;
  const auto found = pages_.find(latest_number_);
  latest_ = found == pages_.end() ? nullptr : found->second.get();
  return latest_;
}

void global_writes::note_write(const access& made, std::size_t block, const stamp& by) {
  if (find_page(made.at) == nullptr) latest_ = (pages_[latest_number_] = std::make_unique<page>()).get();
  std::fill_n(&(*latest_)[made.at % page_bytes / word_bytes], std::max<std::size_t>(made.bytes / word_bytes, 1),
              write{by, static_cast<std::uint32_t>(block), bytes_in_word(made)});
}

void global_writes::check_read(const access& wanted, std::size_t block, const stamp& by, const thread_order& order) {
  const page* const written = find_page(wanted.at);
  if (written == nullptr) return;
  const write& latest = (*written)[wanted.at % page_bytes / word_bytes];
  if ((latest.bytes & bytes_in_word(wanted)) == 0) return;
  if (latest.block == block ? order.ordered(latest.by, by) : latest.by.time < released_at_[latest.block]) return;

  const auto name = [](const stamp& of) { return "thread " + std::to_string(of.warp * warp_size + of.lane); };
  throw failure(cause::race, name(by) + " reads global memory that " + name(latest.by) + " of block " +
                                 std::to_string(latest.block) + " wrote, with no barrier, fence or atomic between");
}

}  // namespace cuda_double::ptx
