#pragma once

#include <yoke/buffer.hpp>
#include <yoke/error.hpp>

#include <string>
#include <string_view>

// What algorithms demand of their buffers.
namespace yoke::detail {

[[noreturn]] inline void fail_algorithm(std::string_view algorithm, const std::string& cause) {
  throw error(std::string(algorithm) + ": " + cause);
}

template <class T>
std::string shape_text(const buffer<T>& of) {
  return std::to_string(of.rows()) + " x " + std::to_string(of.columns());
}

template <class A, class B>
void require_one_shape(std::string_view algorithm, const buffer<A>& a, const buffer<B>& b) {
  if (a.rows() == b.rows() && a.columns() == b.columns()) return;
  fail_algorithm(algorithm, "its buffers must have one shape, not " + shape_text(a) + " and " + shape_text(b));
}

template <class T>
void require_one_column(std::string_view algorithm, const buffer<T>& sequence) {
  if (sequence.columns() == 1) return;
  fail_algorithm(algorithm, "its buffers must have one column, and one is " + shape_text(sequence));
}

template <class A, class B>
void require_distinct(std::string_view algorithm, std::string_view both, const buffer<A>& a, const buffer<B>& b) {
  if (handles::state(a) == handles::state(b)) fail_algorithm(algorithm, std::string(both) + " are the same buffer");
}

}  // namespace yoke::detail
