#pragma once

#include <cstddef>

// The program's operator new, which fails when it is told to.
namespace failing_new {

/// While it lives, the allocation of that number fails, on whichever thread makes it. With `for_good`, so do all later.
class scope {
 public:
  explicit scope(std::size_t number, bool for_good = false);
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;
  ~scope();
};

/// In the latest scope.
bool has_failed();

/// Tells whether the calling thread's allocations are none of yoke's. Null when all are.
extern bool (*is_exempt)();

}  // namespace failing_new
