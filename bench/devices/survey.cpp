#include "devices/survey.hpp"

#include <yoke/detail/backend/backend.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "output.hpp"
#include "timing.hpp"
#include "workloads/random.hpp"

namespace yoke::bench {
namespace {

using detail::action;

/// Hands a back end one command, and waits for it.
class blocking_sink final : public detail::completion_sink {
 public:
  /// The time by the device's own clock. Throws what the command failed with.
  double carry_out(detail::backend& device, detail::instruction step) {
    detail::command order(std::move(step));
    device.submit(order);
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return result_.has_value(); });
    const detail::outcome result = *std::exchange(result_, std::nullopt);
    if (result.error) std::rethrow_exception(result.error);
    return result.end - result.start;
  }

  void complete(detail::command& /*done*/, detail::outcome result) noexcept override {
    const std::scoped_lock lock(mutex_);
    result_ = std::move(result);
    arrived_.notify_one();
  }

  [[nodiscard]] bool cancelled() const noexcept override { return false; }

 private:
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::optional<detail::outcome> result_;
};

/// An open device, with a block of its memory to copy to and from.
struct link_end {
  std::size_t position = 0;
  std::unique_ptr<detail::backend> device;
  std::size_t bytes = 0;
  std::shared_ptr<std::byte> block;
};

/// Whether the program has code for the GPU: a chunk's body is judged by the kernel that speaks for them all.
std::string why_kernels_cannot_run(detail::backend& gpu) {
  detail::task probe;
  probe.on_cuda = [](const detail::task& /*job*/, const detail::launch& /*item*/) {};
  return gpu.unsupported_reason(probe);
}

class surveyor {
 public:
  surveyor(std::size_t bytes, std::size_t repetitions) : bytes_(bytes), repetitions_(repetitions) {}

  void open(const detail::device_descriptor& descriptor) {
    surveyed_device& found =
        found_.devices.emplace_back(surveyed_device{descriptor.name, descriptor.kind, descriptor.identity});
    if (descriptor.kind == detail::device_kind::host) return;
    try {
      link_end end{.position = found_.devices.size() - 1, .device = descriptor.open(sink_)};
      const auto memory = end.device->traits().memory;
      found.budget_bytes = memory->budget();
      if (descriptor.kind == detail::device_kind::cuda) found.problem = why_kernels_cannot_run(*end.device);
      end.bytes = std::min(bytes_, memory->budget() / 2);
      std::byte* const block = end.bytes >= small_copy_bytes ? memory->allocate(end.bytes) : nullptr;
      if (block == nullptr) {
        found_.notes.push_back("[" + std::to_string(end.position) + "] " + descriptor.name +
                               " has too little free memory for its links to be measured");
        return;
      }
      end.block = {block, [memory, bytes = end.bytes](std::byte* held) { memory->release(held, bytes); }};
      ends_.push_back(std::move(end));
    } catch (const error& unusable) {
      found.problem = unusable.what();
    }
  }

  survey measure() && {
    std::size_t longest = 0;
    for (const link_end& end : ends_) longest = std::max(longest, end.bytes);
    sent_ = detail::host_block::zeroed(longest);
    received_ = detail::host_block::zeroed(longest);
    for (link_end& end : ends_) attempt([&] { measure_host_links(end); });
    for (link_end& from : ends_) {
      for (link_end& to : ends_) {
        if (&from != &to && from.block && to.block) attempt([&] { measure_between(from, to); });
      }
    }
    return std::move(found_);
  }

 private:
  /// A device that fails takes no further part, and the others go on. A link counts only once its data is checked.
  template <class Step>
  void attempt(Step step) {
    const std::size_t checked = found_.links.size();
    try {
      step();
    } catch (const error& failure) {
      found_.links.resize(checked);
      found_.devices[copying_->position].problem = failure.what();
      copying_->block.reset();
    }
  }

  void measure_host_links(link_end& end) {
    draw_pattern(end.bytes);
    time_link({.to = end.position, .bytes = end.bytes}, [&](std::size_t bytes) { return upload(end, sent_, bytes); });
    time_link({.from = end.position, .bytes = end.bytes}, [&](std::size_t bytes) { return download(end, bytes); });
    check_arrival(end.bytes, "the host", end);
  }

  void measure_between(link_end& from, link_end& to) {
    copying_ = &to;
    const bool direct = to.device->connect(*from.device);
    const std::size_t most = std::min(from.bytes, to.bytes);
    draw_pattern(most);
    upload(from, sent_, most);
    time_link({from.position, to.position, !direct, most}, [&](std::size_t bytes) {
      if (direct) return copy(to, {.what = action::peer, .from = from.block.get(), .to = to.block.get()}, bytes);
      const double down = download(from, bytes);
      return down + upload(to, received_, bytes);
    });
    download(to, most);
    check_arrival(most, found_.devices[from.position].name, to);
  }

  template <class Copy>
  void time_link(surveyed_link link, Copy timed_copy) {
    const auto median_seconds = [&](std::size_t bytes) {
      timed_copy(bytes);  // The first pins pages and makes streams.
      std::vector<double> seconds(repetitions_);
      for (double& each : seconds) each = timed_copy(bytes);
      return median(std::move(seconds));
    };
    link.seconds = median_seconds(link.bytes);
    link.small_seconds = median_seconds(small_copy_bytes);
    found_.links.push_back(link);
  }

  double upload(link_end& end, detail::host_block& source, std::size_t bytes) {
    return copy(end, {.what = action::upload, .from = source.data, .to = end.block.get(), .host = &source}, bytes);
  }

  double download(link_end& end, std::size_t bytes) {
    return copy(end, {.what = action::download, .from = end.block.get(), .to = received_.data, .host = &received_},
                bytes);
  }

  double copy(link_end& by, detail::instruction order, std::size_t bytes) {
    copying_ = &by;
    order.device = by.position;
    order.bytes = bytes;
    return sink_.carry_out(*by.device, std::move(order));
  }

  /// New for each link, so that what an earlier copy left cannot pass for this one's.
  void draw_pattern(std::size_t bytes) {
    for (std::size_t at = 0; at < bytes; at += sizeof(std::uint64_t)) {
      const std::uint64_t word = random_bits(words_drawn_++);
      std::memcpy(sent_.data + at, &word, std::min(sizeof word, bytes - at));
    }
  }

  void check_arrival(std::size_t bytes, const std::string& source, const link_end& to) const {
    if (std::memcmp(sent_.data, received_.data, bytes) == 0) return;
    throw wrong_result("data copied from " + source + " to " + found_.devices[to.position].name +
                       " and back to the host has changed");
  }

  std::size_t bytes_;
  std::size_t repetitions_;
  std::uint64_t words_drawn_ = 0;
  survey found_;
  blocking_sink sink_;
  std::vector<link_end> ends_;
  link_end* copying_ = nullptr;
  detail::host_block sent_;
  detail::host_block received_;
};

}  // namespace

survey survey_devices(const std::vector<detail::device_descriptor>& descriptors, std::size_t bytes,
                      std::size_t repetitions) {
  surveyor host(bytes, repetitions);
  for (const detail::device_descriptor& descriptor : descriptors) host.open(descriptor);
  return std::move(host).measure();
}

}  // namespace yoke::bench
