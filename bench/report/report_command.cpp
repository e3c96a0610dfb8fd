#include "report/report_command.hpp"

#include <yoke/detail/io/replace_file.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>
#include <iostream>
#include <system_error>

#include "output.hpp"
#include "report/page.hpp"

namespace yoke::bench {
namespace {

namespace fs = std::filesystem;

fs::path page_beside(fs::path trace_file) {
  if (trace_file.extension() == ".gz") trace_file.replace_extension();
  return trace_file.replace_extension(".html");
}

/// A mistyped name must not cost the user a file, and renaming over a device or a pipe would remove it.
void check_replaceable(const fs::path& page, const fs::path& trace_file) {
  std::error_code ignored;
  if (fs::equivalent(page, trace_file, ignored)) {
    throw bad_input(page.string() + ": the page would overwrite the trace; choose another name with -o");
  }
  if (!fs::exists(page, ignored)) return;
  if (!fs::is_regular_file(page, ignored)) throw bad_input(page.string() + ": not a plain file, so it is not replaced");
  if (!is_empty_or_opens_with(page, "<!DOCTYPE html>\n<!-- yoke report -->"))
    throw bad_input(page.string() + ": not an earlier report, so it is not replaced");
}

}  // namespace

void run_report(const report_options& options) {
  const fs::path page = options.page.empty() ? page_beside(options.trace) : fs::path(options.page);
  check_replaceable(page, options.trace);
  const trace run = read_trace(options.trace);
  const trace_summary sums = summarise(run);
  detail::replace_file(page, report_page(run, sums, fs::path(options.trace).filename()));

  if (options.json) {
    json overview = overview_of(run, sums);
    overview["page"] = page.string();
    print_json(overview);
    return;
  }
  std::cout << page.string() << ": devices " << sums.devices.size() << ", epochs " << sums.epochs.size() << ", items "
            << sums.items << ", copies " << sums.copies << ", retunes " << run.retunes.size() << ", "
            << fixed((sums.end - sums.start) / 1e3, 1) << " ms\n";
  for (const std::string& note : run.notes) std::cout << "note: " << note << '\n';
}

}  // namespace yoke::bench
