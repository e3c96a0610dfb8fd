#pragma once

#include <yoke/detail/util/printable.hpp>
#include <yoke/error.hpp>

#include <nlohmann/json.hpp>

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace yoke::detail {

/// Why a file is refused, to follow its name. Bytes count from 1, as the parser's positions do.
inline std::string invalid_json(std::size_t byte, std::string_view reason) {
  constexpr std::size_t longest = 300;  // The parser quotes its last token, which may be most of the file.
  std::string text = "is not valid JSON at byte " + std::to_string(byte) + ": " + printable(reason.substr(0, longest));
  if (reason.size() > longest) text += "...";
  return text + "; expected JSON as plain UTF-8 text";
}

/// A first pass, which stops at whatever would be harmful or ambiguous to build. The parser's own callbacks would do,
/// but with them a list of objects takes quadratic time.
class json_guard {
 public:
  std::string cause;

  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool number_integer(nlohmann::json::number_integer_t /*value*/) { return true; }
  static bool number_unsigned(nlohmann::json::number_unsigned_t /*value*/) { return true; }
  static bool number_float(double /*value*/, const std::string& /*text*/) { return true; }
  static bool string(std::string& /*value*/) { return true; }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return true; }

  bool start_object(std::size_t /*size*/) { return descend(); }
  bool start_array(std::size_t /*size*/) { return descend(); }
  bool end_object() { return ascend(); }
  bool end_array() { return ascend(); }

  bool key(std::string& name) {
    constexpr std::size_t most_keys = 4096;
    if (!keys_.back().insert(name).second) cause = "has the field " + nlohmann::ordered_json(name).dump() + " twice";
    if (keys_.back().size() > most_keys) cause = "has an object of over " + std::to_string(most_keys) + " fields";
    return cause.empty();
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const nlohmann::json::exception& malformed) {
    cause = invalid_json(position, malformed.what());
    return false;
  }

 private:
  bool descend() {
    constexpr std::size_t most_depth = 16;
    keys_.emplace_back();
    if (keys_.size() > most_depth) cause = "is nested over " + std::to_string(most_depth) + " levels deep";
    return cause.empty();
  }

  bool ascend() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
};

/// Parses a file, and refuses one that is too large or too deeply nested before that can do harm.
inline nlohmann::ordered_json read_json_file(const std::filesystem::path& file, std::size_t most_bytes) {
  using json = nlohmann::ordered_json;
  const auto refusal = [&](std::string_view cause) { return error(file.string() + ": " + std::string(cause)); };
  std::ifstream in(file, std::ios::binary);
  if (!in) throw refusal("cannot be opened: " + std::generic_category().message(errno));
  if (std::error_code ignored; std::filesystem::is_directory(file, ignored)) throw refusal("is a folder, not a file");
  std::string text;
  for (std::string block(1U << 12U, '\0'); in && text.size() <= most_bytes;) {
    text.append(block, 0, static_cast<std::size_t>(in.read(block.data(), std::ssize(block)).gcount()));
  }
  if (text.size() > most_bytes) throw refusal("is over the limit of " + std::to_string(most_bytes) + " bytes");
  if (text.empty()) throw refusal("is empty");
  // The parser would take one for the end, and ignore the rest.
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos)
    throw refusal(invalid_json(zero + 1, "a zero byte, as in UTF-16 or an archive"));

  if (json_guard guard; !json::sax_parse(text, &guard, json::input_format_t::json, true, true))
    throw refusal(guard.cause);
  return json::parse(text, nullptr, true, true);
}

}  // namespace yoke::detail
