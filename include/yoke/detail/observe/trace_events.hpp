#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/memory/command.hpp>
#include <yoke/detail/observe/trace_writer.hpp>

#include <cstddef>
#include <string_view>

// The events that real and simulated traces have in common.
namespace yoke::detail {

/// What a trace says of a command that has ended.
struct traced_command {
  action what = action::run;
  std::string_view name;  ///< Of an item's task, or of a copy's buffer.
  range rows;             ///< Or an item's indices.
  std::size_t bytes = 0;
  std::string_view device;
  std::string_view source;  ///< The device that a copy reads, unless it is an upload.
  trace_writer::track row;
  double start = 0;
  double end = 0;
};

inline void trace_command(trace_writer& trace, const traced_command& done, std::size_t epoch) {
  if (done.what == action::run) {
    trace.span("item", done.name, done.row, done.start, done.end,
               {{"task", done.name},
                {"epoch", epoch},
                {"device", done.device},
                {"begin", done.rows.begin},
                {"end", done.rows.end}});
    return;
  }
  const bool local = done.what != action::upload && done.what != action::download && done.what != action::peer;
  const std::string_view from = local ? done.device : done.source;
  trace.span(local ? "local" : "copy", done.name, done.row, done.start, done.end,
             {{"buffer", done.name},
              {"from", done.what == action::upload ? "host" : from},
              {"to", done.what == action::download ? "host" : done.device},
              {"begin", done.rows.begin},
              {"end", done.rows.end},
              {"bytes", done.bytes},
              {"epoch", epoch}});
}

/// `epoch` is the first to have the new split.
inline void trace_retune(trace_writer& trace, std::string_view reason, std::string_view task, trace_writer::track row,
                         double at, std::size_t epoch) {
  trace.instant("retune", reason, row, at, {{"epoch", epoch}, {"task", task}});
}

}  // namespace yoke::detail
