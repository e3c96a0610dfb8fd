#include "module.hpp"

#include <yoke/error.hpp>

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  namespace python = yoke::python;
  nanobind::set_leak_warnings(false);  // Other packages keep objects past the interpreter's end.
  const nanobind::exception<yoke::error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "yoke";
  python::bind_batches(module);
  python::bind_graph(module);
  python::bind_executor(module);
  python::bind_gpus(module);
}
