#include "system_calls.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "../execution/memory.hpp"

namespace cuda_double::ptx {
namespace {

/// The thread that makes a system call.
struct caller {
  warp& threads;
  unsigned lane;
  std::vector<word> arguments;

  [[nodiscard]] device& gpu() const { return threads.parent_grid().gpu(); }

  [[nodiscard]] word load(address at, std::size_t bytes) const {
    word value = 0;
    std::memcpy(&value, reach(threads, lane, {at, bytes}), bytes);
    return value;
  }

  [[nodiscard]] std::string load_text(address at) const {
    std::string text;
    while (const auto next = static_cast<char>(load(at++, 1))) text += next;
    return text;
  }
};

/// The values for a format, which lie in one buffer, each aligned to its size.
class value_reader {
 public:
  explicit value_reader(const caller& thread) : thread_(thread), next_(thread.arguments.at(1)) {}

  word take(std::size_t bytes) {
    ++taken_;
    next_ = align_up(next_, bytes) + bytes;
    return thread_.load(next_ - bytes, bytes);
  }
  int take_int() { return static_cast<int>(take(sizeof(int))); }
  std::string take_text() {
    const address at = take(sizeof(address));
    return at == 0 ? "(null)" : thread_.load_text(at);
  }
  [[nodiscard]] word taken() const { return taken_; }

 private:
  const caller& thread_;
  address next_;
  word taken_ = 0;
};

template <class Value>
std::string formatted(const std::string& specification, Value value) {
  std::string text(static_cast<std::size_t>(std::max(0, std::snprintf(nullptr, 0, specification.c_str(), value))), ' ');
  std::snprintf(text.data(), text.size() + 1, specification.c_str(), value);
  return text;
}

bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

/// From the percent sign to the letter that ends a specification.
std::string convert(std::string specification, value_reader& values) {
  for (std::size_t star = 0; (star = specification.find('*')) != std::string::npos;) {
    specification.replace(star, 1, std::to_string(values.take_int()));
  }
  const char letter = specification.back();
  if (letter == '%') return "%";
  if (letter == 's') return formatted(specification, values.take_text().c_str());
  if (is_one_of(letter, "aAeEfFgG"))
    return formatted(specification, std::bit_cast<double>(values.take(sizeof(double))));
  if (!is_one_of(letter, "cdiouxXp")) return specification;
  const bool wide = specification.find_first_of("lzjtp") != std::string::npos;
  return wide ? formatted(specification, values.take(sizeof(word))) : formatted(specification, values.take_int());
}

/// Returns how many values it took, as CUDA's printf does.
word print(const caller& thread) {
  const std::string format = thread.load_text(thread.arguments.at(0));
  value_reader values(thread);
  std::string text;
  for (std::size_t at = 0; at < format.size(); ++at) {
    const std::size_t last = format.find_first_not_of("0123456789.*#+- hlzjt", at + 1);
    if (format[at] != '%' || last == std::string::npos) {
      text += format[at];
    } else {
      text += convert(format.substr(at, last + 1 - at), values);
      at = last;
    }
  }
  thread.gpu().print(text);
  return values.taken();
}

word fail_assertion(const caller& thread) {
  throw failure(cause::assertion, "thread " + std::to_string(thread.threads.thread_of(thread.lane)) +
                                      " fails the assertion `" + thread.load_text(thread.arguments.at(0)) + "` of " +
                                      thread.load_text(thread.arguments.at(1)) + ":" +
                                      std::to_string(thread.arguments.at(2)));
}

word allocate(const caller& thread) { return thread.gpu().allocate(thread.arguments.at(0)); }

word release(const caller& thread) {
  const address block = thread.arguments.at(0);
  if (block != 0 && !thread.gpu().release(block))
    throw failure(cause::illegal_address, "free of what malloc did not give");
  thread.threads.parent_grid().forget_regions();
  return 0;
}

auto system_call_named(std::string_view name) -> word (*)(const caller&) {
  if (name == "vprintf") return print;
  if (name == "__assertfail") return fail_assertion;
  if (name == "malloc") return allocate;
  return name == "free" ? release : nullptr;
}

}  // namespace

bool make_system_call(std::string_view name, warp& threads, lane_mask lanes, std::span<const slot> arguments,
                      slot result) {
  const auto serve = system_call_named(name);
  if (serve == nullptr) return false;
  for_each_lane(lanes, [&](unsigned lane) {
    std::byte* const frame = threads.stack(lane).data() + threads.frame_offset();
    caller thread{threads, lane, {}};
    for (const slot& each : arguments) std::memcpy(&thread.arguments.emplace_back(), frame + each.offset, each.bytes);
    const word returned = serve(thread);
    std::memcpy(frame + result.offset, &returned, result.bytes);
  });
  return true;
}

}  // namespace cuda_double::ptx
