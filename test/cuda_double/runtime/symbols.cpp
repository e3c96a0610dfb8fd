// The runtime's calls about __device__, __constant__ and __managed__ variables.
#include "gpu_view.hpp"
#include "kernel_lookup.hpp"
#include "modules.hpp"

using namespace cuda_double;

namespace {

/// Where the current GPU has the variable, which must hold `least_bytes`.
cudaError_t locate_symbol(const char* name, const void* shadow, std::size_t least_bytes, ptx::region& place) {
  return call(name, call_kind::work, [&](world& w) {
    const auto found = registered().variables.find(shadow);
    if (found == registered().variables.end()) w.refuse(rule::bad_argument, cudaErrorInvalidSymbol, "no such symbol");
    refusing_what_is_unsupported(w, [&] {
      ptx::program& code = found->second.owner->code();
      const ptx::variable& declared = code.source().variables.at(found->second.name);
      place = {gpu_view(w, w.caller().device).address_of(code, declared), declared.bytes};
    });
    if (least_bytes > place.bytes)
      w.refuse(rule::foreign_pointer, cudaErrorInvalidValue, "the copy overruns the symbol");
  });
}

template <class Copy>
cudaError_t copy_with_symbol(const char* name, const void* shadow, std::size_t offset, std::size_t bytes, Copy copy) {
  ptx::region place;
  const cudaError_t located = locate_symbol(name, shadow, offset + bytes, place);
  return located != cudaSuccess ? located : copy(pointer_to(place.begin + offset));
}

}  // namespace

cudaError_t cudaGetSymbolAddress(void** devPtr, const void* symbol) {
  ptx::region place;
  const cudaError_t located = locate_symbol(__func__, symbol, 0, place);
  *devPtr = pointer_to(place.begin);
  return located;
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  ptx::region place;
  const cudaError_t located = locate_symbol(__func__, symbol, 0, place);
  *size = place.bytes;
  return located;
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* src, size_t count, size_t offset, cudaMemcpyKind kind) {
  return copy_with_symbol(__func__, symbol, offset, count, [&](void* to) { return cudaMemcpy(to, src, count, kind); });
}

cudaError_t cudaMemcpyFromSymbol(void* dst, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind) {
  return copy_with_symbol(__func__, symbol, offset, count,
                          [&](void* from) { return cudaMemcpy(dst, from, count, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* src, size_t count, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_with_symbol(__func__, symbol, offset, count,
                          [&](void* to) { return cudaMemcpyAsync(to, src, count, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* dst, const void* symbol, size_t count, size_t offset, cudaMemcpyKind kind,
                                      cudaStream_t stream) {
  return copy_with_symbol(__func__, symbol, offset, count,
                          [&](void* from) { return cudaMemcpyAsync(dst, from, count, kind, stream); });
}
