#include "type.hpp"

#include <algorithm>
#include <array>

namespace cuda_double::ptx {

std::optional<type> type::named(std::string_view modifier) {
  using enum type_class;
  struct entry {
    std::string_view name;
    type value;
  };
  static constexpr auto types = std::to_array<entry>({
      {".b8", {unsigned_integer, 8}},   {".b16", {unsigned_integer, 16}}, {".b32", {unsigned_integer, 32}},
      {".b64", {unsigned_integer, 64}}, {".u8", {unsigned_integer, 8}},   {".u16", {unsigned_integer, 16}},
      {".u32", {unsigned_integer, 32}}, {".u64", {unsigned_integer, 64}}, {".s8", {signed_integer, 8}},
      {".s16", {signed_integer, 16}},   {".s32", {signed_integer, 32}},   {".s64", {signed_integer, 64}},
      {".f16", {ieee_float, 16}},       {".f32", {ieee_float, 32}},       {".f64", {ieee_float, 64}},
      {".f16x2", {ieee_float, 16, 2}},  {".bf16", {brain_float, 16}},     {".bf16x2", {brain_float, 16, 2}},
      {".pred", {unsigned_integer, 1}},
  });
  const auto* const found = std::ranges::find(types, modifier, &entry::name);
  return found == types.end() ? std::nullopt : std::optional(found->value);
}

}  // namespace cuda_double::ptx
