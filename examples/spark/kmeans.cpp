// The C interface. Compiled by nvcc, the same text runs on the GPUs as well.
#include "kmeans.h"

#include <yoke/yoke.hpp>
#ifdef YOKE_WITH_CUDA
#include <yoke/cuda.hpp>
#endif

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <span>
#include <stdexcept>
#include <vector>

#include "arrow_points.hpp"
#include "kernel.hpp"

namespace {

// Of a fixed size, since the failure may be that memory has run out.
thread_local std::array<char, 4096> last_error{};

kmeans_status fail(kmeans_status status, const char* message) noexcept {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

template <class Work>
kmeans_status guarded(Work work) noexcept {
  try {
    work();
    return kmeans_ok;
  } catch (const spark_example::bad_data& refused) {
    return fail(kmeans_bad_data, refused.what());
  } catch (const std::exception& failure) {
    return fail(kmeans_failed, failure.what());
  } catch (...) {
    return fail(kmeans_failed, "an exception that is not a std::exception");
  }
}

std::vector<yoke::device> gpus_for(const kmeans_devices& wanted) {
  if (wanted.every_gpu != 0) return yoke::cuda_devices();
  std::vector<yoke::device> gpus;
#ifdef YOKE_WITH_CUDA
  for (const int ordinal : std::span(wanted.gpus, wanted.gpu_count)) gpus.push_back(yoke::cuda_device(ordinal));
#else
  if (wanted.gpu_count > 0) throw std::runtime_error("the task was given a GPU, but nvcc did not build this library");
#endif
  return gpus;
}

std::vector<yoke::device> devices_for(const kmeans_devices& wanted) {
  std::vector<yoke::device> devices = gpus_for(wanted);
  devices.push_back(yoke::host_device(std::max(wanted.cores, devices.size() + 1) - devices.size()));
  for (const double slowdown : std::span(wanted.slowdowns, wanted.emulated_count)) {
    devices.push_back(yoke::emulated_device({.slowdown = slowdown}));
  }
  return devices;
}

/// The default policy, which also notes the split. A report tells only what happened after stealing.
struct noting_shares {
  std::span<double> planned;

  static yoke::policy_rules rules(std::size_t /*devices*/) {
    return {.map_costs = false};  // A row's position says nothing about the next batch.
  }
  std::size_t item_size(const yoke::item_request& request) const {
    planned[request.device] = request.weight;
    return request.suggested;
  }
};

}  // namespace

struct kmeans_executor {
 public:
  explicit kmeans_executor(const kmeans_devices& wanted)
      : devices_(devices_for(wanted)), planned_(devices_.size()), executor_(devices_, noting_shares{planned_}) {
    for (const yoke::device& device : devices_) uses_.push_back({device.name().c_str(), 0, 0});
  }

  void add_batch(const ArrowSchema& type, const ArrowArray& column, kmeans_pass& pass) {
    spark_example::require_centres(pass);
    const std::span<const float> points = spark_example::points_of(type, column, pass.dimensions);
    if (points.empty()) return;
    std::ranges::fill(planned_, 0);
    const yoke::report report = spark_example::add_points(executor_, points, pass);
    ++batches_;
    seconds_ += report.seconds();
    for (std::size_t i = 0; i < uses_.size(); ++i) uses_[i] = {uses_[i].name, planned_[i], report.devices()[i].indices};
  }

  kmeans_history history() const { return {batches_, seconds_, uses_.data(), uses_.size()}; }

 private:
  std::vector<yoke::device> devices_;
  std::vector<double> planned_;
  yoke::executor executor_;
  std::vector<kmeans_device_use> uses_;
  std::size_t batches_ = 0;
  double seconds_ = 0;
};

kmeans_status kmeans_open(const kmeans_devices* devices, kmeans_executor** opened) {
  return guarded([&] { *opened = new kmeans_executor(*devices); });
}

void kmeans_close(kmeans_executor* executor) { delete executor; }

kmeans_status kmeans_add_batch(kmeans_executor* executor, const ArrowSchema* type, const ArrowArray* column,
                               kmeans_pass* pass) {
  return guarded([&] { executor->add_batch(*type, *column, *pass); });
}

kmeans_history kmeans_history_of(const kmeans_executor* executor) { return executor->history(); }

const char* kmeans_last_error() { return last_error.data(); }
