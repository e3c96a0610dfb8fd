#pragma once

#include <type_traits>

// What helps the host compiler with a loop over a body.
namespace yoke::detail {

// g++ leaves a vectorised loop rolled, and a short body then waits for the loop's own branch. clang needs no hint.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__CUDACC__)
#define YOKE_DETAIL_UNROLL _Pragma("GCC unroll 4")
#else
#define YOKE_DETAIL_UNROLL
#endif

/// A small body is copied to the stack, where the compiler can see that no store changes its captures.
template <class Body>
using local_body =
    std::conditional_t<std::is_trivially_copyable_v<Body> && std::is_copy_constructible_v<Body> && sizeof(Body) <= 128,
                       const Body, const Body&>;

}  // namespace yoke::detail
