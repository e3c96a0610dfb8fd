#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/algorithm/arguments.hpp>
#include <yoke/detail/algorithm/functions.hpp>
#include <yoke/detail/algorithm/passes.hpp>
#include <yoke/detail/algorithm/stepwise_pass.hpp>
#include <yoke/sparse.hpp>

#ifdef __CUDACC__
#include <yoke/detail/algorithm/gpu_calls.cuh>

#include <thrust/fill.h>
#include <cub/device/device_select.cuh>
#endif

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <type_traits>
#include <utility>

// Each chunk packs what it keeps at the start of its own rows, and its first block gets the count. From the counts the
// host works out where each block's elements land. Devices with memories of their own then move them there themselves,
// and otherwise the host does.
namespace yoke {
namespace detail {

template <class T, class Predicate>
struct select_pass {
  std::size_t block;
  Predicate keeps;

  void operator()(host_chunk /*chunk*/, view<const T> in, view<T> packed, view<std::size_t> counts) const {
    local_body<Predicate> local = keeps;
    T* const to = packed.data();
    std::size_t kept = 0;
    for (const T& element : in) {
      const bool keep = local(element);
      to[kept] = element;  // A store that is then overwritten costs less than a branch that is often mispredicted.
      kept += static_cast<std::size_t>(keep);
    }
    std::ranges::fill(counts, std::size_t{0});
    *counts.begin() = kept;
  }
};

#ifdef __CUDACC__
template <class T, class Predicate>
void run_on_gpu(const select_pass<T, Predicate>& pass, cuda_chunk chunk, view<const T> in, view<T> packed,
                view<std::size_t> counts) {
  thrust::fill(thrust_policy(chunk), counts.begin(), counts.end(), std::size_t{0});
  for_each_piece({chunk.begin(), chunk.end()}, longest_cub_call, [&](range part) {
    call_cub(chunk, "copy_if", [&](void* scratch, std::size_t& bytes) {
      return cub::DeviceSelect::If(scratch, bytes, &in[part.begin], &packed[part.begin],
                                   &counts[part.begin / pass.block], static_cast<int>(part.size()), pass.keeps,
                                   chunk.stream());
    });
  });
}
#endif

struct count_selected {
  std::size_t room;

  void operator()(view<const std::size_t> counts, view<std::size_t> total) const {
    total[0] = std::accumulate(counts.begin(), counts.end(), std::size_t{0});
    if (total[0] <= room) return;
    fail_algorithm("copy_if", std::to_string(total[0]) + " elements were selected, and the output has " +
                                  std::to_string(room) + " rows");
  }
};

template <class T, class Out>
struct gather_selected {
  std::size_t block;
  range part;  ///< Of the output.

  void operator()(std::size_t total, view<const T> packed, view<const std::size_t> counts, view<Out> out) const {
    const range wanted = intersection(part, {0, total});
    for (std::size_t i = 0, offset = 0; offset < wanted.end; offset += counts[i++]) {
      const range here = intersection(wanted, {offset, offset + counts[i]});
      if (!here.empty()) std::copy_n(&packed[i * block + (here.begin - offset)], here.size(), &out[here.begin]);
    }
  }
};

/// Each block gets the start in the output of what it has packed. A chunk's elements fill its first blocks.
struct place_blocks {
  std::size_t block;

  void operator()(std::size_t /*checked_total*/, view<const std::size_t> counts, view<std::size_t> offsets) const {
    offsets[0] = 0;
    for (std::size_t i = 0, kept = 0; i < counts.rows(); ++i) {
      kept += counts[i];
      offsets[i + 1] = std::min(kept, offsets[i] + block);
    }
  }
};

template <class T>
struct move_selected {
  std::size_t block;

  [[nodiscard]] static range steps(range rows) { return rows; }

  YOKE_HD void step(std::size_t i, view<const T> packed, view<const std::size_t> offsets, view<T> out) const {
    const std::size_t row = offsets[i / block] + i % block;
    if (row < offsets[i / block + 1]) out[row] = packed[i];
  }
};

}  // namespace detail

/// Copies the elements that `predicate` accepts to the first rows of `out`, in order, and returns how many. The other
/// rows keep their values. `out` may be `in`.
template <class In, class Out, class Predicate, class Compiler = detail::this_compiler>
scalar<std::size_t> copy_if(graph& tasks, const buffer<In>& in, const buffer<Out>& out, Predicate predicate) {
  using T = std::remove_const_t<In>;
  static_assert(std::is_convertible_v<const T&, Out>, "the input's elements must convert to the output's");
  detail::require_one_column("copy_if", in);
  detail::require_one_column("copy_if", out);

  auto keeps = detail::mark<Compiler, bool, T>(std::move(predicate));
  const detail::blocks cut = detail::blocks_of(in.rows());
  const buffer<T> packed(in.rows());
  const buffer<std::size_t> counts(cut.count());
  const scalar<std::size_t> total;
  graph steps;
  auto select = detail::pass_task<Compiler>("copy_if: select", cut, read(in), overwrite(packed), overwrite(counts, cut),
                                            detail::select_pass<T, decltype(keeps)>{cut.size, std::move(keeps)});
  detail::add_pass_and_summary(steps, std::move(select), read(counts), overwrite(total),
                               detail::count_selected{out.rows()});
  constexpr unsigned on_the_host = 1;
  constexpr unsigned on_devices = 2;
  detail::set_variants(steps, 0, on_the_host | on_devices);
  detail::add_in_variants(steps, on_the_host, [&] {
    detail::for_each_host_part({std::min(in.rows(), out.rows())}, [&](range part) {
      steps.host_task("copy_if: gather", read(total), read(packed), read(counts),
                      update(out, rows(part.begin, part.end)), detail::gather_selected<T, Out>{cut.size, part});
    });
  });
  // A conversion may be one that only the host can make.
  detail::choose_variant_by(steps,
                            [](const detail::device_outline& /*devices*/) { return std::is_same_v<T, Out> ? 1U : 0U; });
  if constexpr (std::is_same_v<T, Out>) {
    const buffer<std::size_t> offsets(cut.count() + 1);
    detail::add_in_variants(steps, on_devices, [&] {
      steps.host_task("copy_if: place", read(total), read(counts), overwrite(offsets), detail::place_blocks{cut.size});
      detail::add_pass<Compiler>(steps, "copy_if: move", cut, read(packed), read(offsets, detail::blocks_and_next{cut}),
                                 overwrite(out, detail::segments_of(offsets, cut.size)),
                                 detail::stepwise_pass<detail::move_selected<T>>{{cut.size}});
    });
  }
  return detail::handles::make<scalar<std::size_t>>(detail::handles::state(total), tasks.compose("copy_if", steps));
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
