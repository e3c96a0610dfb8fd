#include "shared_memory.hpp"

#include <algorithm>
#include <span>
#include <string>

#include "../failure.hpp"

namespace cuda_double::ptx {
namespace {

bool may_overlap(tolerance read, tolerance write) {
  return write == tolerance::any_read || (read != tolerance::none && write != tolerance::none);
}

}  // namespace

std::byte* shared_memory::reach(const access& wanted, const stamp& by) {
  segment& variable = segment_at(offset_in_window(wanted.at) / shared_segment_bytes);
  const std::size_t offset = wanted.at % shared_segment_bytes;
  if (offset + wanted.bytes > variable.bytes.size()) return nullptr;
  std::byte* const data = &variable.bytes[offset];
  if (!described_.checks_races) return data;
  const bool changes_nothing = wanted.changes_nothing_in(data);

  const use now{by, wanted.tolerates};
  for (byte_history& history : std::span(variable.history).subspan(offset, wanted.bytes)) {
    if (wanted.kind == access_kind::read) {
      note_read(history, now);
    } else if (changes_nothing) {  // It harms nobody, and threads that all store one value may then read it.
      if (!order_.ordered(history.write, now)) history.write.tolerates = tolerance::any_read;
    } else {
      note_write(history, now);
    }
  }
  return data;
}

shared_memory::segment& shared_memory::segment_at(std::size_t index) {
  const auto [found, is_new] = segments_.try_emplace(index);
  if (is_new) {
    const std::size_t bytes =
        index == dynamic_shared_segment ? described_.shared_bytes : described_.code->bytes_in_shared_segment(index);
    found->second = {std::vector(bytes, uninitialized), std::vector<byte_history>(bytes)};
  }
  return found->second;
}

void shared_memory::note_read(byte_history& history, const use& now) const {
  if (!order_.ordered(history.write, now) && !may_overlap(now.tolerates, history.write.tolerates)) {
    report(now, "reads", history.write, "wrote");
  }
  use& reads = history.read;
  if (order_.ordered(reads, now)) {
    reads = now;
  } else {
    reads = {{now.time, reads.warp == now.warp ? now.warp : several, several},
             std::min(reads.tolerates, now.tolerates)};
  }
}

void shared_memory::note_write(byte_history& history, const use& now) const {
  const bool both_strong = now.tolerates != tolerance::none && history.write.tolerates != tolerance::none;
  if (!order_.ordered(history.write, now) && !both_strong) report(now, "writes", history.write, "wrote");
  if (!order_.ordered(history.read, now) && !may_overlap(history.read.tolerates, now.tolerates)) {
    report(now, "writes", history.read, "read");
  }
  history.write = now;
}

void shared_memory::report(const use& now, const char* does, const use& earlier, const char* did) {
  const auto name = [](const use& by) {
    return by.lane == several ? "other threads" : "thread " + std::to_string(by.warp * warp_size + by.lane);
  };
  throw failure(cause::race, name(now) + " " + does + " shared memory that " + name(earlier) + " " + did +
                                 ", with no barrier between");
}

}  // namespace cuda_double::ptx
