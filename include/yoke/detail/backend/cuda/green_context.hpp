#pragma once

#include <yoke/detail/backend/cuda/gpu_thread.hpp>
#include <yoke/detail/backend/cuda/settings.hpp>
#include <yoke/error.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>

#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

// Green contexts are in the driver's API only. Its functions are looked up, since a program linked to libcuda would not
// start on a host without a driver.
namespace yoke::detail {

using sm_partitions = std::vector<std::shared_ptr<sm_partition>>;

#if CUDART_VERSION >= 12050

inline void check_driver(CUresult status, const char* function) {
  if (status == CUDA_SUCCESS) return;
  if (status == CUDA_ERROR_NOT_SUPPORTED) throw error("it does not support green contexts");
  // The runtime gives the driver's errors the same numbers.
  throw error(std::string(function) + " failed: " + describe(static_cast<cudaError_t>(status)));
}

template <class Pointer>
class driver_function {
 public:
  /// `version` is that of the typedef, which fixes the signature.
  driver_function(const char* name, unsigned version) : name_(name) {
    void* address = nullptr;
    const cudaError_t status =
        cleared(cudaGetDriverEntryPointByVersion(name, &address, version, cudaEnableDefault, nullptr));
    if (status != cudaSuccess || address == nullptr) {
      throw error(std::string("the driver has no ") + name + "; green contexts need a driver for CUDA 12.5 or later");
    }
    pointer_ = reinterpret_cast<Pointer>(address);
  }

  [[nodiscard]] Pointer get() const { return pointer_; }

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    check_driver(pointer_(arguments...), name_);
  }

 private:
  const char* name_;
  Pointer pointer_ = nullptr;
};

struct green_api {
  driver_function<PFN_cuDeviceGet_v2000> get_device{"cuDeviceGet", 2000};
  driver_function<PFN_cuDeviceGetDevResource_v12040> get_resource{"cuDeviceGetDevResource", 12040};
  driver_function<PFN_cuDevSmResourceSplitByCount_v12040> split{"cuDevSmResourceSplitByCount", 12040};
  driver_function<PFN_cuDevResourceGenerateDesc_v12040> join{"cuDevResourceGenerateDesc", 12040};
  driver_function<PFN_cuGreenCtxCreate_v12040> create{"cuGreenCtxCreate", 12040};
  driver_function<PFN_cuGreenCtxDestroy_v12040> destroy{"cuGreenCtxDestroy", 12040};
  driver_function<PFN_cuGreenCtxStreamCreate_v12050> create_stream{"cuGreenCtxStreamCreate", 12050};
};

/// Every back end that has streams in it shares ownership of it, so they are destroyed first.
class green_context final : public sm_partition {
 public:
  /// Call it on `thread`.
  green_context(const green_api& api, std::shared_ptr<gpu_thread> thread, CUdevice device,
                std::span<CUdevResource> groups)
      : api_(api), thread_(std::move(thread)) {
    CUdevResourceDesc description = nullptr;
    api.join(&description, groups.data(), static_cast<unsigned>(groups.size()));
    api.create(&context_, description, device, unsigned{CU_GREEN_CTX_DEFAULT_STREAM});
  }
  ~green_context() override {
    thread_->call([&] { api_.destroy.get()(context_); });
  }

  [[nodiscard]] unique_stream make_stream() override {
    CUstream stream = nullptr;
    api_.create_stream(&stream, context_, unsigned{CU_STREAM_NON_BLOCKING}, 0);
    return unique_stream(stream);
  }

 private:
  green_api api_;
  std::shared_ptr<gpu_thread> thread_;
  CUgreenCtx context_ = nullptr;
};

/// One split gives only equal groups, so unequal parts are made of several groups each. The driver rounds a group's
/// size up, or refuses it, by rules that differ between GPUs, so ask for each size that would do, the largest first.
inline std::vector<CUdevResource> split_into_groups(const green_api& api, const CUdevResource& all,
                                                    std::span<const unsigned> sm_counts) {
  const unsigned common = std::accumulate(sm_counts.begin(), sm_counts.end(), 0U, std::gcd<unsigned, unsigned>);
  const unsigned total = std::accumulate(sm_counts.begin(), sm_counts.end(), 0U);
  std::string finest;
  std::string refusal;
  for (unsigned size = common; size > 0; --size) {
    if (common % size != 0) continue;
    std::vector<CUdevResource> groups(all.sm.smCount);
    auto made = static_cast<unsigned>(groups.size());
    try {
      api.split(groups.data(), &made, &all, nullptr, 0U, size);
    } catch (const error& refused) {
      refusal = std::string(": ") + refused.what();
      continue;
    }
    if (made == 0) continue;
    const unsigned granted = groups.front().sm.smCount;
    groups.resize(made);
    if (common % granted == 0 && made * granted >= total) return groups;
    finest = "; at the finest it gives " + std::to_string(made) + " groups of " + std::to_string(granted) +
             " SMs, and each part must be made of whole groups";
  }
  throw error("the driver cannot split it that way" + (finest.empty() ? refusal : finest));
}

inline sm_partitions make_partitions(int ordinal, std::span<const unsigned> sm_counts) {
  const auto thread = gpu_thread::make_shared();
  sm_partitions parts;  // Outside the call, since their destructors wait for the thread.
  parts.reserve(sm_counts.size());
  thread->call([&] {
    if (const cudaError_t status = cleared(enter_gpu(ordinal)); status != cudaSuccess) throw error(describe(status));
    const green_api api;
    CUdevice device = 0;
    CUdevResource all{};
    api.get_device(&device, ordinal);
    api.get_resource(device, &all, CU_DEV_RESOURCE_TYPE_SM);
    std::vector<CUdevResource> groups = split_into_groups(api, all, sm_counts);
    std::span<CUdevResource> left(groups);
    for (const unsigned sms : sm_counts) {
      const std::size_t count = sms / groups.front().sm.smCount;
      parts.push_back(std::make_shared<green_context>(api, thread, device, left.first(count)));
      left = left.subspan(count);
    }
  });
  return parts;
}

#else

inline sm_partitions make_partitions(int /*ordinal*/, std::span<const unsigned> /*sm_counts*/) {
  throw error("green contexts need a program built with CUDA 12.5 or later");
}

#endif

}  // namespace yoke::detail
