#pragma once

#include <string>

#include "output.hpp"
#include "report/summary.hpp"
#include "report/trace.hpp"

namespace yoke::bench {

/// The figures at the top of the page, which --json prints too.
json overview_of(const trace& run, const trace_summary& sums);

/// One HTML file that needs no other. The data is in it as deflated JSON in Base64, where no name can be markup.
std::string report_page(const trace& run, const trace_summary& sums, const std::string& title);

}  // namespace yoke::bench
