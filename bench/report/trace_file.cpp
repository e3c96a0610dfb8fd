#include <yoke/detail/io/json_file.hpp>
#include <yoke/detail/observe/trace_writer.hpp>

#include <nlohmann/json.hpp>

#include <cmath>
#include <cstdint>
#include <istream>
#include <sstream>
#include <utility>

#include "input/input_file.hpp"
#include "report/trace.hpp"
#include "report/trace_builder.hpp"
#include "report/trace_event.hpp"

namespace yoke::bench {
namespace {

/// Takes the parser's calls, and holds one event at a time.
class trace_listener {
 public:
  trace_listener(input_file& file, const std::string& path, std::size_t most_events)
      : file_(&file), event_(path), builder_(most_events) {}

  bool null() { return take(type::other); }
  bool boolean(bool /*value*/) { return take(type::other); }
  bool binary(json::binary_t& /*value*/) { return take(type::other); }
  bool number_integer(std::int64_t value) { return take(type::number, static_cast<double>(value)); }
  bool number_unsigned(std::uint64_t value) { return take(type::number, static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) { return take(type::number, value); }

  bool string(std::string& value) {
    if (slot_ != nullptr) slot_->text = value;
    return take(type::text);
  }

  bool key(std::string& name) {
    slot_ = nullptr;
    if (depth_ == in_file) {
      at_events_ = name == "traceEvents";
      if (name == "yokeTraceVersion") slot_ = &version_;
    } else if (at_events_ && depth_ == in_event) {
      at_args_ = name == "args";
      slot_ = event_.slot(name, false);
    } else if (at_events_ && at_args_ && depth_ == in_args) {
      slot_ = event_.slot(name, true);
    }
    return true;
  }

  bool start_object(std::size_t /*size*/) {
    if (!at_events_ || depth_ != in_list) return (depth_ == 0 || take(type::other)) && descend();
    event_.start_next();
    return descend();
  }

  bool end_object() {
    if (--depth_ == in_list && at_events_) builder_.add(event_);
    return true;
  }

  bool start_array(std::size_t /*size*/) {
    if (!at_events_ || depth_ != in_file) return take(type::other) && descend();
    has_events_ = true;
    return descend();
  }

  bool end_array() {
    --depth_;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const json::exception& malformed) {
    mistake_ = detail::invalid_json(position, malformed.what());
    return false;
  }

  /// `ran_out`: the parser asked for more than the file holds.
  trace finish(bool ran_out) && {
    const bool cut_short = !mistake_.empty() && ran_out && depth_ > 0 && has_events_;
    if (!mistake_.empty() && !cut_short) file_->fail(mistake_);
    if (version_.holds == type::absent) file_->fail("not a yoke trace: it has no yokeTraceVersion");
    if (!has_events_) file_->fail("traceEvents is missing");
    trace whole = std::move(builder_).finish(version_.number < 2 ? 0 : detail::trace_writer::first_tid);
    if (cut_short) {
      whole.notes.emplace_back("The trace is cut short, as when its process is killed. Its last epoch may be partial.");
    }
    return whole;
  }

 private:
  using type = trace_event::type;

  // Depths: {"traceEvents": [{"args": {
  static constexpr int in_file = 1;
  static constexpr int in_list = 2;
  static constexpr int in_event = 3;
  static constexpr int in_args = 4;
  static constexpr int most_depth = 16;

  bool descend() {
    if (++depth_ > most_depth) file_->fail("is nested over " + std::to_string(most_depth) + " levels deep");
    return true;
  }

  /// Every value but the file's object, the list and the events comes here.
  bool take(type holds, double number = 0) {
    if (depth_ == 0) file_->fail("not a yoke trace: the top level must be an object, in braces");
    if (at_events_ && depth_ <= in_list) file_->fail("traceEvents must be a list of objects");
    if (slot_ == nullptr) return true;
    slot_->holds = holds;
    slot_->number = number;
    if (std::exchange(slot_, nullptr) == &version_) check_version();
    return true;
  }

  void check_version() const {
    const double version = version_.number;
    if (version_.holds != type::number || version < 1 || version != std::floor(version)) {
      file_->fail("yokeTraceVersion must be a whole number from 1");
    }
    if (version <= detail::trace_writer::format_version) return;
    std::ostringstream cause;
    cause << "it is a trace of version " << version << ", and this yoke-bench reads up to version "
          << detail::trace_writer::format_version;
    file_->fail(cause.str());
  }

  input_file* file_;
  trace_event event_;
  trace_builder builder_;
  trace_event::value version_;
  trace_event::value* slot_ = nullptr;  // Where the next value goes.
  std::string mistake_;
  int depth_ = 0;
  bool at_events_ = false;
  bool at_args_ = false;
  bool has_events_ = false;
};

}  // namespace

trace read_trace(const std::string& path, std::size_t most_events) {
  input_file file(path);
  if (file.at_end()) file.fail("the file is empty");
  trace_listener listener(file, path, most_events);
  std::istream bytes(&file);
  json::sax_parse(bytes, &listener, json::input_format_t::json, true, true);
  return std::move(listener).finish(bytes.eof());
}

}  // namespace yoke::bench
