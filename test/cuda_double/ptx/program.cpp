#include "program.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "assembler.hpp"
#include "failure.hpp"

namespace cuda_double::ptx {

const routine& program::routine_of(const function& defined) {
  auto found = routines_.find(&defined);
  if (found == routines_.end()) found = routines_.emplace(&defined, assemble(*this, defined)).first;
  return found->second;
}

const routine& program::kernel(std::string_view name) {
  const auto found = source_.functions.find(name);
  if (found == source_.functions.end()) unsupported("a kernel that its module lacks, " + std::string(name));
  return routine_of(found->second);
}

address program::address_of(const function& pointed_at) {
  auto found = std::ranges::find(pointed_at_, &pointed_at);
  if (found == pointed_at_.end()) found = pointed_at_.insert(found, &pointed_at);
  return in_window(window::code, static_cast<address>(found - pointed_at_.begin()) * alignof(std::max_align_t));
}

const function* program::function_at(address at) const {
  const std::size_t index = offset_in_window(at) / alignof(std::max_align_t);
  return window_of(at) == window::code && index < pointed_at_.size() ? pointed_at_[index] : nullptr;
}

address program::place_in_shared_memory(const variable& declared) {
  if (declared.bytes == 0) return dynamic_shared_segment * shared_segment_bytes;
  const auto [placed, is_new] = shared_segments_.emplace(declared.name.data(), segment_bytes_.size());
  if (is_new) segment_bytes_.push_back(declared.bytes);
  const address at = placed->second * shared_segment_bytes;
  if (at > low_bits(32)) unsupported("so many shared variables in one module");
  return at;
}

std::size_t program::bytes_in_shared_segment(std::size_t segment) const {
  return segment < segment_bytes_.size() ? segment_bytes_[segment] : 0;
}

void program::initialize(const variable& declared, std::span<std::byte> bytes,
                         const std::function<address(const variable&)>& locate) {
  std::ranges::fill(bytes, std::byte{0});
  for (const initial_value& initial : declared.initializer) {
    word value = initial.number;
    if (const auto code = source_.functions.find(initial.symbol); code != source_.functions.end()) {
      value += address_of(code->second);
    } else if (!initial.symbol.empty()) {
      value += locate(source_.variables.at(initial.symbol));
    }
    value = (value & initial.mask) >> std::countr_zero(initial.mask);
    std::memcpy(bytes.data(), &value, declared.element.bytes());
    bytes = bytes.subspan(declared.element.bytes());
  }
}

std::string program::describe(source_position position) const {
  const auto file = source_.files.find(position.file);
  if (file == source_.files.end() || position.line == 0) return {};
  const std::string_view path = file->second;
  return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(position.line) + ": ";
}

}  // namespace cuda_double::ptx
