#include "address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "machine.hpp"

namespace cuda_double {
namespace {

constexpr std::size_t gpu_span = std::size_t{16} << 30;
constexpr std::size_t backing_distance = most_gpus * gpu_span;
/// Between allocations. It is wide, so that an access many rows too far does not land in the next.
constexpr std::size_t guard = mebibyte;
constexpr std::size_t poison_file_bytes = 4 * mebibyte;

constexpr std::size_t round_up(std::size_t value, std::size_t step) { return (value + step - 1) / step * step; }

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

[[noreturn]] void give_up(const char* what) {
  std::perror(what);
  std::abort();
}

void* map_or_give_up(void* at, std::size_t bytes, int protection, int flags, int file) {
  void* mapped = mmap(at, bytes, protection, flags | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0), file, 0);
  if (mapped == MAP_FAILED) give_up("cuda double: mmap");
  return mapped;
}

void* reserve(void* at, std::size_t bytes) {
  return map_or_give_up(at, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

address origin() {
  static const address reserved = address_of(reserve(nullptr, 2 * backing_distance));
  return reserved;
}

/// Mapped copy-on-write, it poisons a large block at the cost of only the pages that are used.
int poison_file() {
  static const int file = [] {
    const int created = memfd_create("poison", MFD_CLOEXEC);
    if (created < 0 || ftruncate(created, poison_file_bytes) != 0) give_up("cuda double: memfd");
    void* bytes = map_or_give_up(nullptr, poison_file_bytes, PROT_WRITE, MAP_SHARED, created);
    std::memset(bytes, std::to_integer<int>(poison), poison_file_bytes);
    munmap(bytes, poison_file_bytes);
    return created;
  }();
  return file;
}

struct sigaction outer_handler;

void on_fault(int /*signal*/, siginfo_t* info, void* /*context*/) {
  if (gpu_of(address_of(info->si_addr))) {
    constexpr std::string_view message = "cuda double: host code touched device memory\n";
    [[maybe_unused]] const auto written = write(STDERR_FILENO, message.data(), message.size());
  }
  sigaction(SIGSEGV, &outer_handler, nullptr);  // The access is tried again, and this time is fatal.
}

}  // namespace

std::optional<int> gpu_of(address at) {
  if (at - origin() >= backing_distance) return std::nullopt;
  return static_cast<int>((at - origin()) / gpu_span);
}

std::byte* backing_of(address at) {
  return static_cast<std::byte*>(pointer_to(gpu_of(at) ? at + backing_distance : at));
}

fault_trap::fault_trap() {
  origin();  // The handler must not be the first to ask.
  struct sigaction handler{};
  handler.sa_sigaction = on_fault;
  handler.sa_flags = SA_SIGINFO;
  sigaction(SIGSEGV, &handler, &outer_handler);
}

fault_trap::~fault_trap() { sigaction(SIGSEGV, &outer_handler, nullptr); }

address_space::address_space(int gpu) : first_(origin() + static_cast<std::size_t>(gpu) * gpu_span), next_(first_) {}

address_space::~address_space() { reserve(backing_of(first_), gpu_span); }

address address_space::find_room(std::size_t bytes) {
  for (int laps = 0; laps < 2;) {
    const address start = next_ + guard;
    const auto neighbour = mapped_.lower_bound(next_);
    if (start + bytes + guard > first_ + gpu_span) {
      next_ = first_;
      ++laps;
    } else if (neighbour != mapped_.end() && neighbour->first < start + bytes + guard) {
      next_ = neighbour->first + round_up(neighbour->second.bytes, page_bytes());
    } else {
      next_ = start + bytes;
      return start;
    }
  }
  give_up("cuda double: out of device addresses");
}

address address_space::map(std::size_t bytes) {
  const std::size_t size = round_up(bytes, page_bytes());
  const address start = find_room(size);
  for (std::size_t done = 0; done < size; done += poison_file_bytes) {
    map_or_give_up(backing_of(start + done), std::min(size - done, poison_file_bytes), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE, poison_file());
  }
  mapped_.emplace(start, mapped_block{bytes});
  return start;
}

void address_space::unmap(address block) {
  reserve(backing_of(block), round_up(mapped_.extract(block).mapped().bytes, page_bytes()));
}

}  // namespace cuda_double
