// What yoke.torch needs: the queue of batches, and the order of the samples.
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <yoke/detail/train/batch_queue.hpp>
#include <yoke/detail/train/sample_order.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "module.hpp"

namespace yoke::python {
namespace {

using detail::batch_measurement;
using detail::batch_queue;
using detail::planned_batch;

std::pair<std::size_t, std::size_t> as_pair(detail::pass_position at) { return {at.passes, at.samples}; }

void make_queue(batch_queue* place, std::size_t samples, bool drop_last, std::size_t batch, std::size_t most_batch,
                const std::vector<std::size_t>& most_local, train::rate_scaling scaling, std::size_t multiple,
                std::size_t least_local, double change_seconds) {
  new (place)
      batch_queue(most_local.size(), samples, drop_last, {.base = batch, .most = most_batch, .most_local = most_local},
                  scaling, {.multiple = multiple, .least = least_local, .change_seconds = change_seconds});
}

void observe(batch_queue& queue, const std::vector<std::array<double, 7>>& ranks) {
  std::vector<batch_measurement> measured;
  measured.reserve(ranks.size());
  for (const auto& [own, wait, own_square, whole_square, resting, peak, capacity] : ranks)
    measured.push_back({own, wait, own_square, whole_square, resting, peak, capacity});
  queue.observe(measured);
}

nb::bytes save(const batch_queue& queue) {
  const std::string saved = queue.controller().save();
  return nb::bytes(saved.data(), saved.size());
}

void resume(batch_queue& queue, std::size_t passes, std::size_t samples, const nb::bytes& saved) {
  queue.resume({passes, samples}, {saved.c_str(), saved.size()});
}

void shuffle(const nb::ndarray<std::size_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>& order, std::uint64_t seed,
             std::uint64_t pass) {
  detail::shuffle_samples({order.data(), order.size()}, seed, pass);
}

}  // namespace

void bind_batches(nb::module_& module) {
  nb::enum_<train::rate_scaling>(module, "RateScaling")
      .value("linear", train::rate_scaling::linear)
      .value("square_root", train::rate_scaling::square_root)
      .value("none", train::rate_scaling::none);

  nb::class_<planned_batch>(module, "PlannedBatch")
      .def_prop_ro("start", [](const planned_batch& batch) { return as_pair(batch.start); })
      .def_prop_ro("end", [](const planned_batch& batch) { return as_pair(batch.end); })
      .def_ro("parts", &planned_batch::parts)
      .def_ro("rate_factor", &planned_batch::rate_factor);

  nb::class_<batch_queue>(module, "BatchQueue")
      .def("__init__", make_queue)
      .def("at", &batch_queue::at, nb::rv_policy::copy)
      .def("shares", &batch_queue::shares)
      .def("batches_in_a_pass", &batch_queue::batches_in_a_pass)
      .def("noise_scale", [](const batch_queue& queue) { return queue.controller().noise_scale(); })
      .def("straggling", [](const batch_queue& queue, std::size_t rank) { return queue.controller().straggling(rank); })
      .def("observe", observe)
      .def("save", save)
      .def("resume", resume);

  module.def("shuffle", shuffle, nb::arg("order").noconvert(), nb::arg("seed"), nb::arg("number"), without_gil());
}

}  // namespace yoke::python
