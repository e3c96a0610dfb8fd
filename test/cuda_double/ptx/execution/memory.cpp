#include "memory.hpp"

#include <span>
#include <sstream>

#include "../failure.hpp"
#include "block.hpp"

namespace cuda_double::ptx {
namespace {

const std::byte* inside(std::span<const std::byte> whole, const access& wanted) {
  const address offset = offset_in_window(wanted.at);
  return offset + wanted.bytes <= whole.size() ? &whole[offset] : nullptr;
}

const char* what_is_missed(address at) {
  switch (window_of(at)) {
    case window::shared: return "outside every shared variable";
    case window::local: return "outside its stack";
    case window::parameter: return "outside what it may use of the kernel's parameters";
    default: return "outside every allocation that its GPU may use";
  }
}

stamp stamp_of(const warp& threads, unsigned lane) {
  return {threads.parent().order().now(), static_cast<std::uint8_t>(threads.index()), static_cast<std::uint8_t>(lane)};
}

}  // namespace

std::byte* reach_global(warp& threads, unsigned lane, const access& wanted) {
  grid& launch = threads.parent_grid();
  std::byte* const data = launch.reach(wanted);
  if (data == nullptr || !launch.described().checks_races) return data;
  block& own = threads.parent();
  if (wanted.kind == access_kind::read) {
    launch.writes().check_read(wanted, own.index(), stamp_of(threads, lane), own.order());
  } else if (wanted.tolerates == tolerance::none && !wanted.changes_nothing_in(data)) {
    launch.writes().note_write(wanted, own.index(), stamp_of(threads, lane));
  }
  return data;
}

std::byte* reach_in_window(warp& threads, unsigned lane, const access& wanted) {
  switch (window_of(wanted.at)) {
    case window::shared: return threads.parent().shared().reach(wanted, stamp_of(threads, lane));
    case window::local: return const_cast<std::byte*>(inside(threads.stack(lane), wanted));
    case window::parameter:
      if (wanted.kind != access_kind::read) return nullptr;
      return const_cast<std::byte*>(inside(threads.parent_grid().described().parameters, wanted));
    default: return nullptr;
  }
}

void refuse_access(const warp& threads, unsigned lane, const access& wanted) {
  const bool aligned = wanted.at % wanted.bytes == 0;
  std::ostringstream message;
  message << "thread " << threads.thread_of(lane) << (wanted.kind == access_kind::read ? " reads " : " writes ")
          << wanted.bytes << " bytes at 0x" << std::hex << wanted.at << ", "
          << (aligned ? what_is_missed(wanted.at) : "which is not aligned");
  throw failure(aligned ? cause::illegal_address : cause::misaligned_address, message.str());
}

}  // namespace cuda_double::ptx
