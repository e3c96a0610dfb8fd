// The driver's entry points, as cudaGetDriverEntryPointByVersion hands them out: contexts and green contexts.
#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "world.hpp"

using namespace cuda_double;

namespace {

constexpr unsigned partition_step = 8;

/// The errors used here have the same numbers in both APIs.
CUresult enter(const char* name, call_kind kind, const std::function<void(world&)>& body) {
  return static_cast<CUresult>(driver_call(name, kind, body));
}

void require(world& w, bool holds, const char* detail) {
  if (!holds) w.refuse(rule::bad_argument, cudaErrorInvalidValue, detail);
}

// A primary context's handle is its GPU's ordinal, plus one.
CUresult get_current_context(CUcontext* context) {
  return enter("cuCtxGetCurrent", call_kind::query, [&](world& w) {
    const thread_state& caller = w.caller();
    *context = static_cast<CUcontext>(pointer_to(caller.bound ? static_cast<address>(caller.device) + 1 : 0));
  });
}

CUresult set_current_context(CUcontext context) {
  return enter("cuCtxSetCurrent", call_kind::query, [&](world& w) {
    require(w, address_of(context) <= w.gpus.size(), "no such context");
    w.caller().bound = context != nullptr;
    w.caller().device = context != nullptr ? static_cast<int>(address_of(context) - 1) : 0;
  });
}

CUresult get_device(CUdevice* device, int ordinal) {
  return enter("cuDeviceGet", call_kind::query, [&](world& w) {
    static_cast<void>(w.gpu_at(ordinal));
    *device = ordinal;
  });
}

CUresult get_primary_context_state(CUdevice device, unsigned* flags, int* active) {
  return enter("cuDevicePrimaryCtxGetState", call_kind::query, [&](world& w) {
    static_cast<void>(w.gpu_at(device));
    *flags = 0;
    *active = w.stats_of(device).has_context ? 1 : 0;
  });
}

#if CUDA_VERSION >= 12050

/// Where a resource came from, kept in its opaque bytes.
struct lineage {
  int gpu = 0;
  address split = 0;  ///< 0: the whole GPU.
  unsigned first_multiprocessor = 0;
};

CUdevResource make_resource(unsigned multiprocessors, const lineage& from) {
  CUdevResource resource{};
  resource.type = multiprocessors > 0 ? CU_DEV_RESOURCE_TYPE_SM : CU_DEV_RESOURCE_TYPE_INVALID;
  resource.sm.smCount = multiprocessors;
#if CUDA_VERSION >= 13000
  resource.sm.minSmPartitionSize = resource.sm.smCoscheduledAlignment = partition_step;
#endif
  std::memcpy(resource._internal_padding, &from, sizeof from);
  return resource;
}

lineage lineage_of(world& w, const CUdevResource& resource) {
  require(w, resource.type == CU_DEV_RESOURCE_TYPE_SM, "not a resource of multiprocessors");
  lineage from;
  std::memcpy(&from, resource._internal_padding, sizeof from);
  return from;
}

CUresult get_resource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  return enter("cuDeviceGetDevResource", call_kind::query, [&](world& w) {
    require(w, type == CU_DEV_RESOURCE_TYPE_SM, "only multiprocessors can be divided");
    *resource = make_resource(static_cast<unsigned>(w.gpu_at(device).spec.multiprocessors), {.gpu = device});
  });
}

CUresult split_resource(CUdevResource* result, unsigned* groups, const CUdevResource* input, CUdevResource* remaining,
                        unsigned /*flags*/, unsigned least) {
  return enter("cuDevSmResourceSplitByCount", call_kind::query, [&](world& w) {
    const lineage whole = lineage_of(w, *input);
    require(w, whole.split == 0, "the result of a split cannot be split again");
    const unsigned total = input->sm.smCount;
    const unsigned size = std::max(1U, (least + partition_step - 1) / partition_step) * partition_step;
    if (size > total) throw refusal{cudaErrorInvalidValue};
    if (w.gpu_at(whole.gpu).spec.refused_split_sizes.contains(least)) {
      throw refusal{cudaErrorInvalidResourceConfiguration};
    }
    *groups = result == nullptr ? total / size : std::min(*groups, total / size);
    if (result == nullptr) return;
    const address split = address_of(w.new_handle<void*>());
    for (unsigned group = 0; group < *groups; ++group)
      result[group] = make_resource(size, {whole.gpu, split, group * size});
    if (remaining != nullptr) *remaining = make_resource(total - *groups * size, {whole.gpu, split, *groups * size});
  });
}

CUresult describe_resources(CUdevResourceDesc* description, CUdevResource* resources, unsigned count) {
  return enter("cuDevResourceGenerateDesc", call_kind::query, [&](world& w) {
    require(w, count > 0, "no resources");
    const lineage first = lineage_of(w, *resources);
    green_context described{.gpu = first.gpu};
    std::set<unsigned> groups;
    for (const CUdevResource& resource : std::span(resources, count)) {
      const lineage from = lineage_of(w, resource);
      require(w, from.gpu == first.gpu && from.split == first.split, "the resources are not from one split");
      require(w, groups.insert(from.first_multiprocessor).second, "a resource is listed twice");
      for (unsigned i = 0; i < resource.sm.smCount; ++i)
        described.multiprocessors.push_back(from.first_multiprocessor + i);
    }
    *description = w.new_handle<CUdevResourceDesc>();
    w.resource_descriptions.emplace(*description, described);
  });
}

CUresult create_green_context(CUgreenCtx* context, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  return enter("cuGreenCtxCreate", call_kind::allocate, [&](world& w) {
    const green_context& described = w.lookup(w.resource_descriptions, description);
    require(w, flags == CU_GREEN_CTX_DEFAULT_STREAM, "CU_GREEN_CTX_DEFAULT_STREAM is required");
    require(w, described.gpu == device, "the resources are another GPU's");
    w.stats_of(device).has_context = true;
    *context = w.new_handle<CUgreenCtx>();
    w.green_contexts.emplace(*context, std::make_shared<green_context>(described));
  });
}

CUresult destroy_green_context(CUgreenCtx context) {
  return enter("cuGreenCtxDestroy", call_kind::release, [&](world& w) {
    const auto partition = w.lookup(w.green_contexts, context);
    w.green_contexts.erase(context);
    const auto inside = [&](const auto& entry) { return entry.second.partition == partition; };
    require(w, std::ranges::none_of(w.streams, inside), "its streams must be destroyed first");
  });
}

CUresult create_green_stream(CUstream* created, CUgreenCtx context, unsigned flags, int /*priority*/) {
  return enter("cuGreenCtxStreamCreate", call_kind::allocate, [&](world& w) {
    const auto& partition = w.lookup(w.green_contexts, context);
    require(w, flags == CU_STREAM_NON_BLOCKING, "CU_STREAM_NON_BLOCKING is required");
    *created = w.new_handle<CUstream>();
    stream made = w.make_stream(partition->gpu, stream_kind::non_blocking);
    made.partition = partition;
    w.streams.emplace(*created, std::move(made));
  });
}

#endif

struct entry_point {
  std::string_view symbol;
  unsigned since;
  void* function;
};

template <class Function>
entry_point entry(std::string_view symbol, unsigned since, Function* function) {
  return {symbol, since, reinterpret_cast<void*>(function)};
}

void* find_entry_point(std::string_view symbol, unsigned version) {
  const std::array entries{
      entry("cuCtxGetCurrent", 4000, get_current_context),
      entry("cuCtxSetCurrent", 4000, set_current_context),
      entry("cuDeviceGet", 2000, get_device),
      entry("cuDevicePrimaryCtxGetState", 7000, get_primary_context_state),
#if CUDA_VERSION >= 12050
      entry("cuDeviceGetDevResource", 12040, get_resource),
      entry("cuDevSmResourceSplitByCount", 12040, split_resource),
      entry("cuDevResourceGenerateDesc", 12040, describe_resources),
      entry("cuGreenCtxCreate", 12040, create_green_context),
      entry("cuGreenCtxDestroy", 12040, destroy_green_context),
      entry("cuGreenCtxStreamCreate", 12050, create_green_stream),
#endif
  };
  const auto* found = std::ranges::find(entries, symbol, &entry_point::symbol);
  return found != entries.end() && found->since <= version ? found->function : nullptr;
}

}  // namespace

extern "C" cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** funcPtr, unsigned cudaVersion,
                                                        unsigned long long /*flags*/,
                                                        cudaDriverEntryPointQueryResult* driverStatus) {
  return call(__func__, call_kind::query, [&](world& w) {
    if (std::cmp_greater(cudaVersion, w.spec.driver_version)) throw refusal{cudaErrorInvalidValue};
    *funcPtr = find_entry_point(symbol, cudaVersion);
    if (driverStatus == nullptr) return;
    *driverStatus = *funcPtr != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  });
}
