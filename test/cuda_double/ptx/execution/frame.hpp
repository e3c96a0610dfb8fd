#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>

#include "addresses.hpp"
#include "routine.hpp"

namespace cuda_double::ptx {

/// One call of a routine, shared by the lanes that made it together.
class frame {
 public:
  /// A kernel's.
  explicit frame(const routine& called) : code(called), registers(allocator().allocate(called.registers)) {}

  frame(const routine& called, std::shared_ptr<frame> from, std::size_t next, slot result_slot) : frame(called) {
    caller = std::move(from);
    return_to = next;
    result = result_slot;
    local_offset = align_up(caller->local_offset + caller->code.local_bytes + 1, alignment);
  }

  frame(const frame&) = delete;
  frame& operator=(const frame&) = delete;
  ~frame() { allocator().deallocate(registers, code.registers); }

  const routine& code;
  row* const registers;
  std::shared_ptr<frame> caller;
  std::size_t return_to = 0;
  slot result;                   ///< In the caller's local memory.
  std::size_t local_offset = 0;  ///< In each thread's stack. Greater in a deeper call.

 private:
  static constexpr std::size_t alignment = 64;

  /// nvcc uses thousands of registers, and the page faults of fresh memory would outlast a short kernel.
  static std::pmr::polymorphic_allocator<row> allocator() {
    constexpr std::size_t largest_kept_bytes = std::size_t{4} << 20;
    static auto* const pool = new std::pmr::unsynchronized_pool_resource({0, largest_kept_bytes});
    return pool;
  }
};

}  // namespace cuda_double::ptx
