// What the files of yoke._core share. The module is internal: python/yoke checks arguments and gives the public names.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <utility>

namespace yoke::python {

namespace nb = nanobind;

/// For any call that may wait for a run, whose bodies need the GIL.
using without_gil = nb::call_guard<nb::gil_scoped_release>;

/// Holds what may wait for a device when it is destroyed, and so releases the GIL for that.
template <class T>
class held {
 public:
  explicit held(T value) : value_(std::move(value)) {}
  held(const held&) = delete;
  held& operator=(const held&) = delete;
  ~held() {
    const nb::gil_scoped_release released;
    value_.reset();
  }

  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }

 private:
  std::optional<T> value_;
};

void bind_batches(nb::module_& module);
void bind_executor(nb::module_& module);
void bind_gpus(nb::module_& module);
void bind_graph(nb::module_& module);

}  // namespace yoke::python
