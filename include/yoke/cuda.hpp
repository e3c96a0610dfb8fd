#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/backend/cuda/borrowing.hpp>
#include <yoke/detail/backend/cuda/green_context.hpp>
#include <yoke/detail/backend/cuda/registrar.hpp>
#include <yoke/detail/backend/cuda/set_up.hpp>
#include <yoke/detail/backend/cuda/settings.hpp>
#include <yoke/detail/backend/cuda/stream_order.hpp>
#include <yoke/detail/backend/cuda/user_pointer.hpp>
#include <yoke/detail/util/finite.hpp>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

// Choosing and dividing GPUs, and meeting other CUDA code. It needs the toolkit's headers, but not nvcc.
namespace yoke {

/// The GPU with CUDA's number `ordinal`. Throws yoke::error, with the reason, when there is none or it is unusable.
inline device cuda_device(int ordinal, const cuda_options& options = {}) {
  if (options.memory_bytes == std::size_t{0}) throw error("cuda_device: memory_bytes must be positive");
  if (detail::positive_limit(options.max_item_seconds.value_or(1)) == 0)
    throw error("cuda_device: max_item_seconds must be positive");
  return detail::handles::make<device>(detail::descriptor_for({detail::find_gpu(ordinal), options, nullptr}));
}

/// One GPU as several devices, with these numbers of SMs. They divide its memory budget in the same proportions.
/// Throws yoke::error where the toolkit, the driver or the GPU cannot do it.
inline std::vector<device> partition(const device& gpu, const std::vector<unsigned>& sm_counts) {
  const auto refusal = [&](const std::string& cause) { return error("cannot partition " + gpu.name() + ": " + cause); };
  const auto* const opener = detail::handles::state(gpu).open.target<detail::gpu_opener>();
  if (opener == nullptr || opener->settings.partition) throw refusal("it is not a whole GPU");
  const detail::gpu_settings& entire = opener->settings;

  std::size_t total = 0;
  for (const unsigned sms : sm_counts) {
    if (sms == 0) throw refusal("a part needs at least one SM");
    total += sms;
  }
  if (total == 0) throw refusal("no parts were asked for");
  if (total > entire.gpu.sm_count) {
    throw refusal("it has " + std::to_string(entire.gpu.sm_count) + " SMs, not " + std::to_string(total));
  }

  detail::sm_partitions contexts;
  try {
    contexts = detail::make_partitions(entire.gpu.ordinal, sm_counts);
  } catch (const error& cause) {
    throw refusal(cause.what());
  }

  std::vector<device> parts;
  for (std::size_t i = 0; i < sm_counts.size(); ++i) {
    detail::gpu_settings part{entire.gpu, entire.options, contexts[i], sm_counts[i] / static_cast<double>(total)};
    part.gpu.sm_count = sm_counts[i];
    part.gpu.name += ", " + std::to_string(sm_counts[i]) + " SMs";
    part.gpu.uuid += "/" + std::to_string(sm_counts[i]);
    parts.push_back(detail::handles::make<device>(detail::descriptor_for(part)));
  }
  return parts;
}

/// A T for each CUDA device of an executor, such as a table or a kernel's attribute (T may be void). The first chunk to
/// ask runs the set-up, while that device's other streams wait; they may then use the value at the same time. It is
/// destroyed with the executor at the latest, with its GPU current. Copies share the values: capture one in the body.
template <class T>
class per_device {
 public:
  explicit per_device(std::function<T(cuda_chunk)> make) : set_up_(std::move(make)) {}

  std::add_lvalue_reference_t<T> operator()(const cuda_chunk& chunk) const {
    return set_up_.value_in(detail::cuda_lane::of(chunk).device_values(), chunk, true);
  }

 private:
  detail::set_up<T> set_up_;
};

template <class Make>
per_device(Make) -> per_device<std::invoke_result_t<Make, cuda_chunk>>;

/// Like per_device, with a T for each stream, such as a library handle. One thread at a time uses it, and it goes
/// before its stream does.
template <class T>
class per_stream {
 public:
  explicit per_stream(std::function<T(cuda_chunk)> make) : set_up_(std::move(make)) {}

  std::add_lvalue_reference_t<T> operator()(const cuda_chunk& chunk) const {
    return set_up_.value_in(detail::cuda_lane::of(chunk).stream_values(), chunk, false);
  }

 private:
  detail::set_up<T> set_up_;
};

template <class Make>
per_stream(Make) -> per_stream<std::invoke_result_t<Make, cuda_chunk>>;

/// Another executor's devices, with every run in order on one of the caller's streams. A run starts after the work that
/// is on the stream. Work that is to follow a run_async goes through enqueue(), since CUDA cannot make a stream wait
/// for a run. The stream must outlive this and its runs' handles.
class stream_executor : public executor {
 public:
  /// `stream` is on GPU `ordinal`. For the default stream, pass cudaStreamLegacy.
  stream_executor(const executor& devices, int ordinal, cudaStream_t stream)
      : stream_executor(devices, open_order(devices, ordinal, stream)) {}

  /// Returns at once. One of yoke's threads, with the GPU current, calls `work` when the runs and the work before it
  /// have ended in any way. If it fails, the next run or flush() throws that. It must own neither this nor a run's
  /// handle.
  void enqueue(std::function<void(cudaStream_t)> work) {
    if (!work) throw error("enqueue needs a function, not an empty one");
    order().enqueue(std::move(work));
  }

  /// Waits until the runs so far have ended, and the enqueued work is on the stream.
  void flush() { order().flush(); }

 private:
  stream_executor(const executor& devices, const std::shared_ptr<detail::stream_order>& order)
      : executor(detail::handles{}, devices, [order] { return order->take_turn(); }), order_(order) {}

  static std::shared_ptr<detail::stream_order> open_order(const executor& devices, int ordinal, cudaStream_t stream) {
    if (detail::ranks_of(devices) != nullptr) throw error("a stream_executor does not work across ranks");
    return detail::stream_order::open(ordinal, stream);
  }

  [[nodiscard]] detail::stream_order& order() const {
    if (!order_) throw error("this executor has been moved from");
    return *order_;
  }

  std::shared_ptr<detail::stream_order> order_;
};

/// A buffer over the caller's own memory on GPU `ordinal`, where tasks on that GPU use it in place. It is read when a
/// run starts, and is current again when the run ends. Constant memory gives a buffer<const T>.
template <class T, std::size_t Extent>
buffer<T> borrow_from_gpu(int ordinal, std::span<T, Extent> memory, std::size_t columns = 1) {
  const shape size = detail::borrowed_shape(memory.size(), columns);
  auto* const data = const_cast<std::byte*>(std::as_bytes(memory).data());  // Never written when T is const.
  return detail::handles::make<buffer<T>>(detail::storage_on_gpu(ordinal, data, size, sizeof(T), alignof(T)));
}

/// Adds a task that fills `target` from the caller's own GPU memory. The data must be ready when a run starts.
template <class T>
node copy_from_gpu(graph& tasks, const std::string& name, std::type_identity_t<std::span<const T>> source,
                   const buffer<T>& target) {
  detail::require_same_size(name, source.size(), target.rows() * target.columns());
  const auto copy = [name, source](cuda_chunk chunk, view<T> rows) {
    const auto part = source.subspan(chunk.begin() * rows.columns(), chunk.size() * rows.columns());
    detail::copy_between_gpus(chunk, name, rows.data(), part.data(), part.size_bytes());
  };
  return tasks.for_chunks(name, source.empty() ? 0 : target.rows(), overwrite(target), copy);
}

/// Adds a task that copies `source` to the caller's own GPU memory. The data is there when the epoch ends.
template <class T>
node copy_to_gpu(graph& tasks, const std::string& name, const buffer<T>& source,
                 std::span<std::remove_const_t<T>> target) {
  detail::require_same_size(name, target.size(), source.rows() * source.columns());
  const auto copy = [name, target](cuda_chunk chunk, view<const T> rows) {
    const auto part = target.subspan(chunk.begin() * rows.columns(), chunk.size() * rows.columns());
    detail::copy_between_gpus(chunk, name, part.data(), rows.data(), part.size_bytes());
  };
  return tasks.for_chunks(name, target.empty() ? 0 : source.rows(), read(source), copy);
}

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
