#pragma once

#include <string>

namespace yoke::bench {

struct report_options {
  std::string trace;
  std::string page;  ///< Empty: the trace's name, ending in .html.
  bool json = false;
};

/// Turns a trace into one HTML page.
void run_report(const report_options& options);

}  // namespace yoke::bench
