// Buffers, accesses and tasks whose types are known only at run time.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <yoke/access.hpp>
#include <yoke/detail/graph/graph_state.hpp>
#include <yoke/graph.hpp>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "module.hpp"

namespace yoke::python {
namespace {

using detail::access_mode;
using detail::handles;
using detail::mapping;
using storage = held<std::shared_ptr<detail::shared_storage>>;

/// Keeps a buffer's host memory alive for an array, even if swap_contents gives it to another buffer.
struct memory_owner {
  std::shared_ptr<void> block;
};

/// Borrowed from the Python graph, which owns them. So Python's collector sees any cycle, and no thread of yoke's needs
/// the GIL to destroy a task.
struct bodies {
  nb::handle on_host;
  nb::handle on_cuda;
};

std::uintptr_t number_of(const void* address) { return reinterpret_cast<std::uintptr_t>(address); }

void make_storage(storage* place, std::size_t rows, std::size_t columns, std::size_t element_bytes,
                  std::optional<std::uintptr_t> borrowed) {
  const shape size{rows, columns};
  if (borrowed) {
    auto* const data = reinterpret_cast<std::byte*>(*borrowed);  // NOLINT(performance-no-int-to-ptr)
    const std::size_t bytes = detail::checked_bytes(size, element_bytes);
    new (place) storage(detail::storage_over(size, element_bytes, {data, bytes, nullptr, nullptr}));
  } else {
    new (place) storage(detail::zeroed_storage(size, element_bytes));
  }
}

std::pair<std::uintptr_t, memory_owner> on_host(const storage& rows, bool writes) {
  detail::shared_storage& state = **rows;
  const std::byte* const data = writes ? state.write_on_host() : state.read_on_host();
  return {number_of(data), {state.host().owner}};
}

template <class T>
buffer<T> as_buffer(const storage& rows) {
  return handles::make<buffer<T>>(*rows);
}

template <class T>
detail::access accumulation_of(const storage& sums, const std::string& op) {
  if (op == "sum") return accumulate(as_buffer<T>(sums)).erased;
  if (op == "min") return accumulate(as_buffer<T>(sums), whole, minimum{}).erased;
  if (op == "max") return accumulate(as_buffer<T>(sums), whole, maximum{}).erased;
  throw error("there is no accumulation by " + op);
}

detail::access accumulation_of(const storage& sums, const std::string& dtype, const std::string& op) {
  if (dtype == "float32") return accumulation_of<float>(sums, op);
  if (dtype == "float64") return accumulation_of<double>(sums, op);
  if (dtype == "int32") return accumulation_of<std::int32_t>(sums, op);
  if (dtype == "int64") return accumulation_of<std::int64_t>(sums, op);
  throw error("there is no accumulation of " + dtype);
}

/// The buffer, the name of the access, its mapper, and for an accumulation the dtype and the op.
using declared_access = std::tuple<const storage*, std::string, mapping, std::string, std::string>;

detail::access access_of(const declared_access& declared) {
  const auto& [rows, mode, map, dtype, op] = declared;
  if (mode == "read") return {**rows, access_mode::read, map};
  if (mode == "update") return {**rows, access_mode::update, map};
  if (mode == "overwrite") return {**rows, access_mode::overwrite, map};
  detail::access sums = accumulation_of(*rows, dtype, op);
  sums.map = map;
  sums.keeps_old_sums = mode == "accumulate_into";
  return sums;
}

template <nb::handle bodies::* Body>
void call_body(const detail::task& job, const detail::launch& item) {
  const nb::gil_scoped_acquire gil;
  nb::list windows;
  for (const detail::binding& bound : item.bindings)
    windows.append(nb::make_tuple(number_of(bound.data), bound.window.begin, bound.window.size()));
  const nb::handle body = detail::body_of<bodies>(job).*Body;
  body(windows, item.indices.begin, item.indices.end, item.device, item.lane, number_of(item.stream), item.ordinal);
}

node add_task(held<graph>& tasks, std::string name, std::optional<std::size_t> size, bool host_only,
              const std::vector<declared_access>& accesses, nb::handle on_host, nb::handle on_cuda) {
  detail::task job = size ? detail::split_task(std::move(name), {*size, 1}) : detail::unsplit_task(std::move(name));
  job.chunked = true;
  job.host_only = host_only;
  job.body = std::make_shared<const bodies>(bodies{on_host, on_cuda});
  if (!on_host.is_none()) job.on_host = call_body<&bodies::on_host>;
  if (!on_cuda.is_none()) job.on_cuda = call_body<&bodies::on_cuda>;
  for (const declared_access& each : accesses) job.accesses.push_back(access_of(each));

  const nb::gil_scoped_release released;
  const auto& state = handles::state(*tasks);
  return handles::make<node>(state, state->add(std::move(job)));
}

}  // namespace

void bind_graph(nb::module_& module) {
  const nb::class_<memory_owner> owner(module, "MemoryOwner");
  nb::class_<storage>(module, "Storage")
      .def("__init__", make_storage, nb::arg("rows"), nb::arg("columns"), nb::arg("element_bytes"),
           nb::arg("borrowed").none())
      .def("on_host", on_host, without_gil())
      .def(
          "swap", [](const storage& a, const storage& b) { swap_contents(as_buffer<char>(a), as_buffer<char>(b)); },
          without_gil());

  nb::class_<mapping>(module, "Mapping")
      .def_static("unstated", [] { return mapping{}; })
      .def_static("whole", [] { return detail::erase_mapper(whole); })
      .def_static("halo", [](std::size_t reach) { return detail::erase_mapper(halo(reach)); })
      .def_static("periodic", [](std::size_t reach) { return detail::erase_mapper(periodic(reach)); })
      .def_static("rows", [](std::size_t begin, std::size_t end) { return detail::erase_mapper(rows(begin, end)); });

  nb::class_<node>(module, "Node")
      .def("precede", &node::precede, without_gil())
      .def("resize", &node::resize, without_gil())
      .def("pin", &node::pin, without_gil())
      .def("min_item", &node::min_item, without_gil())
      .def("align", &node::align, without_gil())
      .def("only_on", &node::only_on, without_gil());

  nb::class_<held<graph>>(module, "Graph")
      .def("__init__", [](held<graph>* place) { new (place) held<graph>(graph()); })
      .def("add", add_task, nb::arg("name"), nb::arg("size").none(), nb::arg("host_only"), nb::arg("accesses"),
           nb::arg("on_host").none(), nb::arg("on_cuda").none());
}

}  // namespace yoke::python
