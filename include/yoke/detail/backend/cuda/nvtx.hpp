#pragma once

#include <string>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define YOKE_DETAIL_NVTX(call) call
#else
#define YOKE_DETAIL_NVTX(call)
#endif

namespace yoke::detail {

/// Names, in a profiler, the work launched during its life. Without a profiler it costs a test of a pointer.
class nvtx_range {
 public:
  explicit nvtx_range([[maybe_unused]] const std::string& name) {
    // NVTX's first call fills in a table with plain stores, which would race with other submitters' first calls.
    [[maybe_unused]] static const bool started = [] {
      YOKE_DETAIL_NVTX(nvtxInitialize(nullptr));
      return true;
    }();
    YOKE_DETAIL_NVTX(nvtxRangePushA(name.c_str()));
  }
  nvtx_range(const nvtx_range&) = delete;
  nvtx_range& operator=(const nvtx_range&) = delete;
  ~nvtx_range() { YOKE_DETAIL_NVTX(nvtxRangePop()); }
};

}  // namespace yoke::detail

#undef YOKE_DETAIL_NVTX
