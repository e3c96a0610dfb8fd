#pragma once

#include <yoke/detail/io/json_file.hpp>
#include <yoke/detail/util/printable.hpp>
#include <yoke/error.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// A value in a JSON file that knows its way there, so that each complaint names the file and the field.
class json_field {
 public:
  json_field(const nlohmann::ordered_json& value, std::string file, std::string path = {})
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  [[noreturn]] void fail(const std::string& cause) const {
    throw error(file_ + ": " + printable((path_.empty() ? "the top level" : path_) + " " + cause));
  }

  [[nodiscard]] bool is_array() const { return value_->is_array(); }

  [[nodiscard]] bool has(const std::string& key) const { return object().contains(key); }

  [[nodiscard]] json_field operator[](const std::string& key) const {
    const std::string path = path_.empty() ? key : path_ + "." + key;
    if (!has(key)) json_field(*value_, file_, path).fail("is missing");
    return {value_->at(key), file_, path};
  }

  /// A misspelt field would otherwise be ignored without a word.
  void allow_only(std::initializer_list<std::string_view> known) const {
    for (const auto& [key, field] : members(object().size())) {
      if (std::ranges::find(known, key) != known.end()) continue;
      std::string names;
      for (const std::string_view name : known) names.append(names.empty() ? "" : ", ").append(name);
      field.fail("is not a known field; those are " + names);
    }
  }

  [[nodiscard]] std::vector<std::pair<std::string, json_field>> members(std::size_t most) const {
    if (object().size() > most) fail("has over " + std::to_string(most) + " entries");
    std::vector<std::pair<std::string, json_field>> all;
    for (auto it = value_->begin(); it != value_->end(); ++it) all.emplace_back(it.key(), (*this)[it.key()]);
    return all;
  }

  [[nodiscard]] std::vector<json_field> elements(std::size_t fewest, std::size_t most) const {
    if (!is_array() || value_->size() < fewest || value_->size() > most) {
      fail("must be a list of " + std::to_string(fewest) + (most > fewest ? " to " + std::to_string(most) : "") +
           " entries");
    }
    std::vector<json_field> all;
    for (const auto& element : *value_)
      all.emplace_back(element, file_, path_ + "[" + std::to_string(all.size()) + "]");
    return all;
  }

  [[nodiscard]] double number(double least, double most) const { return bounded(least, most, "a number"); }

  [[nodiscard]] std::size_t count(double least, double most) const {
    const double value = bounded(least, most, "a whole number");
    if (value != std::floor(value)) fail("must be a whole number, not " + value_->dump());
    return value_->is_number_unsigned() ? value_->get<std::size_t>() : static_cast<std::size_t>(value);
  }

  [[nodiscard]] std::string text() const {
    if (!value_->is_string()) fail("must be text, in quotes");
    return value_->get<std::string>();
  }

  [[nodiscard]] bool flag() const {
    if (!value_->is_boolean()) fail("must be true or false");
    return value_->get<bool>();
  }

 private:
  [[nodiscard]] const nlohmann::ordered_json& object() const {
    if (!value_->is_object()) fail("must be an object, in braces");
    return *value_;
  }

  [[nodiscard]] double bounded(double least, double most, std::string_view kind) const {
    if (value_->is_number() && value_->get<double>() >= least && value_->get<double>() <= most)
      return value_->get<double>();
    fail("must be " + std::string(kind) + " from " + number_text(least) + " to " + number_text(most) + ", not " +
         (value_->is_number() ? value_->dump() : std::string("a JSON ") + value_->type_name()));
  }

  const nlohmann::ordered_json* value_;
  std::string file_;
  std::string path_;
};

}  // namespace yoke::detail
