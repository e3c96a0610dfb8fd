// Floating-point arithmetic. The approximate instructions give what the host's library does, which is closer.
#include <cmath>
#include <functional>

#include "elementwise.hpp"
#include "float_format.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

/// The types of 16 bits are computed in double, which is so much wider that rounding twice does no harm.
template <std::size_t Sources, class Operation>
action arithmetic(statement& s, Operation operation) {
  s.ignore({".approx", ".full"});
  const int direction = take_rounding(s);
  const type t = s.take_type();
  const float_format format(t, float_format::take_options(s));
  const auto in = [&]<class Number>(Number /*tag*/) {
    return [=](auto... words) { return format.write<Number>(operation(format.read<Number>(words)...)); };
  };
  return rounding_toward(direction, t.bits() == 32 ? elementwise<Sources>(s, in(float{}))
                                                   : elementwise<Sources>(s, for_each_element(t, in(double{}))));
}

template <class Operation>
action binary(statement& s) {
  return arithmetic<2>(s, Operation{});
}

action fused_multiply_add(statement& s) {
  return arithmetic<3>(s, [](auto a, auto b, auto c) { return std::fma(a, b, c); });
}

/// Rounding a correct double to a narrower type gives a correct result, for a quotient and for a square root.
action function_of_one(statement& s, double (*function)(double)) {
  return arithmetic<1>(s, [function](auto a) { return static_cast<decltype(a)>(function(static_cast<double>(a))); });
}

/// A NaN loses to a number, unless .NaN says otherwise, and -0 is less than +0.
action float_extreme(statement& s) {
  return arithmetic<2>(s, [least = s.opcode() == "min", keeps_nan = s.take(".NaN")](auto a, auto b) {
    if (std::isunordered(a, b)) return std::isnan(a) == keeps_nan ? a : b;
    const bool less = a == b ? std::signbit(a) : a < b;
    return less == least ? a : b;
  });
}

action change_sign(statement& s) {
  const type t = s.take_type();
  const float_format format(t, float_format::take_options(s));
  const word sign = word{1} << (t.bits() - 1);
  if (s.opcode() == "copysign")
    return elementwise<2>(s, [=](word from, word a) { return (from & sign) | (a & ~sign); });
  return elementwise<1>(s, for_each_element(t, [=, negates = s.opcode() == "neg"](word a) {
                          return negates ? format.flushed(a) ^ sign : format.flushed(a) & ~sign;
                        }));
}

}  // namespace

opcode_table floating_point_opcodes() {
  return {{"add", binary<std::plus<>>},
          {"sub", binary<std::minus<>>},
          {"mul", binary<std::multiplies<>>},
          {"div", binary<std::divides<>>},
          {"fma", fused_multiply_add},
          {"mad", fused_multiply_add},
          {"min", float_extreme},
          {"max", float_extreme},
          {"abs", change_sign},
          {"neg", change_sign},
          {"copysign", change_sign},
          {"rcp", [](statement& s) { return function_of_one(s, [](double a) { return 1 / a; }); }},
          {"sqrt", [](statement& s) { return function_of_one(s, [](double a) { return std::sqrt(a); }); }},
          {"rsqrt", [](statement& s) { return function_of_one(s, [](double a) { return 1 / std::sqrt(a); }); }},
          {"sin", [](statement& s) { return function_of_one(s, [](double a) { return std::sin(a); }); }},
          {"cos", [](statement& s) { return function_of_one(s, [](double a) { return std::cos(a); }); }},
          {"tanh", [](statement& s) { return function_of_one(s, [](double a) { return std::tanh(a); }); }},
          {"lg2", [](statement& s) { return function_of_one(s, [](double a) { return std::log2(a); }); }},
          {"ex2", [](statement& s) { return function_of_one(s, [](double a) { return std::exp2(a); }); }}};
}

}  // namespace cuda_double::ptx
