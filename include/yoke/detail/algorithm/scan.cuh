#pragma once

#include <yoke/detail/algorithm/gpu_calls.cuh>
#include <yoke/detail/algorithm/scan.hpp>

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/scan.h>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <cstddef>

// The passes of scan.hpp on a GPU. Carries stay in device memory, where the kernels read them.
namespace yoke::detail {

template <class Function>
auto values_of(Function function) {
  return thrust::make_transform_iterator(thrust::counting_iterator<std::size_t>(0), function);
}

struct block_of_row {
  std::size_t block;

  YOKE_HD unsigned operator()(std::size_t row) const { return static_cast<unsigned>(row / block); }
};

template <class T, class In>
struct element_as {
  const In* first;

  YOKE_HD T operator()(std::size_t i) const { return static_cast<T>(first[i]); }
};

/// The elements, with the carry joined to the first.
template <class T, class In, class Op>
struct carried_element {
  element_as<T, In> element;
  const T* carry;  ///< Or null.
  Op op;

  YOKE_HD T operator()(std::size_t i) const { return i == 0 && carry != nullptr ? op(*carry, element(i)) : element(i); }
};

/// ReduceByKey is a scan inside, and keeps the operands in order. CUB's segmented reduction does not.
template <class T, class Op, class In>
void run_on_gpu(const totals_pass<T, Op>& pass, cuda_chunk chunk, view<In> in, view<T> totals) {
  for_each_piece({chunk.begin(), chunk.end()}, longest_cub_call, [&](range part) {
    const scratch_array<unsigned> unread(chunk, 1 + divide_up(part.size(), pass.block));  // A count, and the keys.
    call_cub(chunk, "a scan's totals", [&](void* scratch, std::size_t& bytes) {
      return cub::DeviceReduce::ReduceByKey(scratch, bytes, values_of(block_of_row{pass.block}), unread.data() + 1,
                                            values_of(element_as<T, In>{&in[part.begin]}),
                                            &totals[part.begin / pass.block], unread.data(), pass.op,
                                            static_cast<int>(part.size()), chunk.stream());
    });
  });
}

template <class T, class In, class Out, class Op>
void gpu_inclusive_scan(cuda_chunk chunk, const T* carry, const In* from, std::size_t count, Out* to, const Op& op) {
  const auto values = values_of(carried_element<T, In, Op>{{from}, carry, op});
  thrust::inclusive_scan(thrust_policy(chunk), values, values + static_cast<std::ptrdiff_t>(count), to, op);
}

/// CUB's, because Thrust would want the carry on the host.
template <class T, class In, class Out, class Op>
void gpu_exclusive_scan(cuda_chunk chunk, const T* carry, const In* from, std::size_t count, Out* to, const Op& op) {
  // CUB only reads it. Given a pointer to const, it would quietly do so here, on the host.
  const cub::FutureValue<T> init(const_cast<T*>(carry));
  call_cub(chunk, "exclusive_scan", [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveScan(scratch, bytes, values_of(element_as<T, In>{from}), to, op, init,
                                          static_cast<int>(count), chunk.stream());
  });
}

template <scan_kind Kind, class T, class Op, class In, class Out>
void run_on_gpu(const scan_pass<Kind, T, Op>& pass, cuda_chunk chunk, view<In> in, view<const T> carries,
                view<Out> out) {
  for_each_piece({chunk.begin(), chunk.end()}, longest_cub_call, [&](range part) {
    const T* const carry = pass.has_carry(part) ? &carries[part.begin / pass.block] : nullptr;
    if constexpr (Kind == scan_kind::inclusive) {
      gpu_inclusive_scan(chunk, carry, &in[part.begin], part.size(), &out[part.begin], pass.op);
    } else {
      gpu_exclusive_scan(chunk, carry, &in[part.begin], part.size(), &out[part.begin], pass.op);
    }
  });
}

}  // namespace yoke::detail
