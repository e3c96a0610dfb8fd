// Devices, runs and their reports.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <yoke/executor.hpp>

#include <chrono>
#include <cstddef>
#include <optional>
#include <sstream>
#include <vector>

#include "module.hpp"

namespace yoke::python {
namespace {

/// Soon enough for a person who has pressed Ctrl-C, and seldom enough to leave the GIL to the bodies.
constexpr std::chrono::milliseconds signal_interval{50};

void make_executor(held<executor>* place, const std::optional<std::vector<device>>& devices) {
  new (place) held<executor>(devices ? executor(*devices) : executor());
}

/// Python handles signals only on its main thread, so that thread waits while another runs the graph.
report wait_or_interrupt(const run_handle& running) {
  while (!running.wait_for(signal_interval)) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();  // Unwinding stops the run, and waits for it.
  }
  return running.wait();
}

report run(held<executor>& runner, const held<graph>& tasks, std::size_t epochs) {
  return wait_or_interrupt((*runner).run_async(*tasks, epochs));
}

report run_until(held<executor>& runner, const held<graph>& tasks, nb::handle done) {
  return wait_or_interrupt((*runner).run_until_async(*tasks, [done] {
    const nb::gil_scoped_acquire gil;
    return nb::cast<bool>(done());
  }));
}

nb::dict fields_of(const device_report& device) {
  nb::dict fields;
  fields["name"] = device.name;
  fields["share"] = device.share;
  fields["indices"] = device.indices;
  fields["items"] = device.items;
  fields["steals"] = device.steals;
  fields["busy_seconds"] = device.busy_seconds;
  fields["wait_seconds"] = device.wait_seconds;
  fields["copy_seconds"] = device.copy_seconds;
  fields["bytes_in"] = device.bytes_in;
  fields["bytes_out"] = device.bytes_out;
  fields["peak_memory_bytes"] = device.peak_memory_bytes;
  return fields;
}

std::vector<nb::dict> devices_of(const report& run) {
  std::vector<nb::dict> devices;
  for (const device_report& each : run.devices()) devices.push_back(fields_of(each));
  return devices;
}

}  // namespace

void bind_executor(nb::module_& module) {
  nb::class_<device>(module, "Device", "A processor. Each place that it takes in an executor's list is a device.")
      .def_prop_ro("name", &device::name)
      .def("__repr__", [](const device& self) { return "<yoke.Device " + self.name() + ">"; });
  module.def("usable_cores", [] { return detail::count_usable_cores(); });
  module.def("host_device", [](std::size_t threads) { return host_device(threads); });
  module.def("emulated_device", [](double slowdown, std::size_t memory_bytes, double link_gb_s) {
    return emulated_device({slowdown, memory_bytes, link_gb_s});
  });
  module.def("cuda_devices", cuda_devices, without_gil());

  nb::class_<report>(module, "Report")
      .def("epochs", &report::epochs)
      .def("seconds", &report::seconds)
      .def("efficiency", &report::efficiency)
      .def("bottleneck", &report::bottleneck)
      .def("notes", &report::notes)
      .def("left_out", &report::left_out)
      .def("devices", devices_of)
      .def("text", [](const report& self) { return (std::ostringstream() << self).str(); });

  nb::class_<held<executor>>(module, "Executor")
      .def("__init__", make_executor, nb::arg("devices").none())
      .def("run", run, without_gil())
      .def("run_until", run_until, without_gil());
}

}  // namespace yoke::python
