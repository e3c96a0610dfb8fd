#include "failing_new.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

namespace failing_new {
namespace {

std::atomic<bool> is_armed = false;
std::atomic<bool> lasts = false;
std::atomic<long> left = 0;

void* allocate(std::size_t bytes, std::size_t alignment) {
  if (is_armed && (is_exempt == nullptr || !is_exempt())) {
    const long before = left--;
    if (before == 0 || (before < 0 && lasts)) throw std::bad_alloc();
  }
  void* block = nullptr;
  if (::posix_memalign(&block, std::max(alignment, sizeof(void*)), std::max<std::size_t>(bytes, 1)) != 0)
    throw std::bad_alloc();
  return block;
}

}  // namespace

bool (*is_exempt)() = nullptr;

scope::scope(std::size_t number, bool for_good) {
  left = static_cast<long>(number);
  lasts = for_good;
  is_armed = true;
}

scope::~scope() { is_armed = false; }

bool has_failed() { return left < 0; }

}  // namespace failing_new

// Each form that the ones for delete may be given, since a sanitizer has its own. They are weak, since
// ThreadSanitizer's would clash with them.
[[gnu::weak]] void* operator new(std::size_t bytes) { return failing_new::allocate(bytes, alignof(std::max_align_t)); }
[[gnu::weak]] void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return failing_new::allocate(bytes, static_cast<std::size_t>(alignment));
}
[[gnu::weak]] void* operator new(std::size_t bytes, const std::nothrow_t& nothrow) noexcept {
  return operator new(bytes, std::align_val_t{alignof(std::max_align_t)}, nothrow);
}
[[gnu::weak]] void* operator new(std::size_t bytes, std::align_val_t alignment,
                                 const std::nothrow_t& /*nothrow*/) noexcept {
  try {
    return operator new(bytes, alignment);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}
[[gnu::weak]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { std::free(block); }
[[gnu::weak]] void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(block);
}
