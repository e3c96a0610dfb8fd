// Comparison and selection.
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "elementwise.hpp"
#include "float_format.hpp"
#include "opcodes.hpp"

namespace cuda_double::ptx {
namespace {

// A relation is the set of outcomes in which it holds.
constexpr unsigned less = 1;
constexpr unsigned equal = 2;
constexpr unsigned greater = 4;
constexpr unsigned unordered = 8;

unsigned take_relation(statement& s) {
  constexpr auto relations = std::to_array<std::pair<std::string_view, unsigned>>({
      {".eq", equal},
      {".ne", less | greater},
      {".lt", less},
      {".le", less | equal},
      {".gt", greater},
      {".ge", greater | equal},
      {".lo", less},
      {".ls", less | equal},
      {".hi", greater},
      {".hs", greater | equal},
      {".equ", unordered | equal},
      {".neu", unordered | less | greater},
      {".ltu", unordered | less},
      {".leu", unordered | less | equal},
      {".gtu", unordered | greater},
      {".geu", unordered | greater | equal},
      {".num", less | equal | greater},
      {".nan", unordered},
  });
  for (const auto& [name, outcomes] : relations) {
    if (s.take(name)) return outcomes;
  }
  s.refuse();
}

class comparison {
 public:
  comparison(statement& s, const type& t) : relation_(take_relation(s)), format_(t, {.flushes = s.take(".ftz")}) {}

  bool operator()(word a, word b) const { return (relation_ & outcome(a, b)) != 0; }

 private:
  [[nodiscard]] unsigned outcome(word a, word b) const {
    const type& t = format_.element();
    if (!t.is_float()) return equal << static_cast<unsigned>(t.less(b, a)) >> static_cast<unsigned>(t.less(a, b));
    const auto x = format_.read<double>(a);
    const auto y = format_.read<double>(b);
    if (std::isunordered(x, y)) return unordered;
    if (x == y) return equal;
    return x < y ? less : greater;
  }

  unsigned relation_;
  float_format format_;
};

/// What .and, .or or .xor makes of a comparison and a further predicate.
struct combination {
  explicit combination(statement& s) : name(s.take_any({".and", ".or", ".xor"})), other(name.empty() ? sink : s[3]) {}

  [[nodiscard]] lane_mask operator()(const warp& w, lane_mask compared) const {
    if (name.empty()) return compared;
    const lane_mask given = w.holds(other, all_lanes);
    if (name == ".and") return compared & given;
    return name == ".or" ? compared | given : compared ^ given;
  }

  std::string_view name;
  operand other;
};

lane_mask compare_lanes(const comparison& holds, const row& a, const row& b, lane_mask lanes, unsigned shift = 0) {
  return lanes_where(lanes, [&](unsigned lane) { return holds(a[lane] >> shift, b[lane] >> shift); });
}

/// The second result is the opposite of the first, or for a packed type that of the upper elements.
action set_predicate(statement& s) {
  const type t = s.take_type();
  const comparison holds(s, t);
  if (s.size() == 3 && s.at(0).terms.size() == 1) {
    return elementwise<2>(s, [holds](word a, word b) { return static_cast<word>(holds(a, b)); });
  }
  return [=, combine = combination(s), p = s[0], q = s.second_result(), a = s[1], b = s[2]](warp& w, lane_mask lanes) {
    const lane_mask compared = compare_lanes(holds, w.read(a), w.read(b), lanes);
    const lane_mask first = combine(w, compared);
    const lane_mask second =
        combine(w, t.elements() == 2 ? compare_lanes(holds, w.read(a), w.read(b), lanes, 16) : ~compared);
    for_each_lane(lanes, [&](unsigned lane) {
      w.write(p)[lane] = first >> lane;
      w.write(q)[lane] = second >> lane;
    });
  };
}

action set_value(statement& s) {
  const type to = s.take_type();
  const type from = s.take_type();
  const word truth = to.is_float() ? float_format(to, {}).write(1.0) : ~word{0};
  const comparison holds(s, from);
  return elementwise<2>(s, for_each_element(from, [=](word a, word b) { return holds(a, b) ? truth : 0; }));
}

action select_by_predicate(statement& s) {
  s.take_type();
  return elementwise<3>(
      s, [wanted = static_cast<word>(!s[3].negated)](word a, word b, word p) { return (p & 1U) == wanted ? a : b; });
}

action select_by_sign(statement& s) {
  s.take_type();
  const type t = s.take_type();
  return elementwise<3>(s, [t, format = float_format(t, {.flushes = s.take(".ftz")})](word a, word b, word c) {
    const bool at_least_zero = t.is_float() ? format.read<double>(c) >= 0 : !t.less(c, 0);
    return at_least_zero ? a : b;
  });
}

action test_class(statement& s) {
  const std::string_view wanted =
      s.take_any({".finite", ".infinite", ".number", ".notanumber", ".normal", ".subnormal"});
  const type t = s.take_type();
  return elementwise<1>(s, [=, format = float_format(t, {})](word a) {
    const int found = t.bits() == 32 ? std::fpclassify(format.read<float>(a)) : std::fpclassify(format.read<double>(a));
    if (found == FP_NAN) return wanted == ".notanumber";
    if (found == FP_INFINITE) return wanted == ".infinite" || wanted == ".number";
    return wanted == ".finite" || wanted == ".number" || wanted == (found == FP_SUBNORMAL ? ".subnormal" : ".normal");
  });
}

}  // namespace

opcode_table comparison_opcodes() {
  return {{"setp", set_predicate},
          {"set", set_value},
          {"selp", select_by_predicate},
          {"slct", select_by_sign},
          {"testp", test_class}};
}

}  // namespace cuda_double::ptx
