// One libFuzzer program for every parser. A reader may accept an input or refuse it with yoke's own error. Anything
// else is a failure: another exception, a sanitizer's report, a large allocation, or a result that breaks a promise.
#include <yoke/detail/observe/profile_format.hpp>
#include <yoke/detail/runtime/device_list.hpp>
#include <yoke/detail/train/checkpoint.hpp>
#include <yoke/train/batch_controller.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <string>
#include <string_view>

#include "dag/task_graph.hpp"
#include "input/idx.hpp"
#include "input/machine_options.hpp"
#include "input/matrix_market.hpp"
#include "mutation.hpp"
#include "report/page.hpp"
#include "simulate/scenario_file.hpp"

namespace yoke::bench {
namespace {

struct input {
  std::string_view bytes;
  std::string path;
};

void require(bool holds, const char* promise) {
  if (holds) return;
  std::cerr << "broken promise: " << promise << '\n';
  std::abort();
}

void try_matrix(const input& given) {
  const sparse_matrix matrix = read_matrix_market(given.path);
  require(std::ranges::is_sorted(matrix.row_starts) && matrix.row_starts.back() == matrix.values.size(), "rows");
  for (const std::uint32_t column : matrix.columns) require(column < matrix.rows(), "columns are in range");
  for (const double value : matrix.values) require(std::isfinite(value), "values are finite");
}

void try_images(const input& given) {
  const image_set images = read_idx_images(given.path);
  require(images.pixels.size() == images.count * images.pixels_each, "every pixel is there");
}

void try_labels(const input& given) { require(!read_idx_labels(given.path).empty(), "there are labels"); }

void try_devices(const input& given) {
  require(!detail::device_list::parse("--devices", given.bytes).empty(), "there are devices");
}

void try_policy(const input& given) {
  for (const double weight : parse_policy(given.bytes).weights) require(weight > 0, "weights are positive");
}

void try_checkpoint_header(const input& given) {
  require(detail::read_checkpoint_body(given.path) == given.bytes.substr(detail::checkpoint_header_bytes), "the body");
}

/// Apart from the header, whose checksum would turn every change away.
void try_checkpoint_body(const input& given) {
  const std::string_view body = given.bytes.substr(std::min(detail::checkpoint_header_bytes, given.bytes.size()));
  const detail::checkpoint saved = detail::decode_checkpoint(body, given.path);
  require(detail::encode(saved).ends_with(body), "a checkpoint encodes as it was");
  for (std::size_t devices = 1; devices <= 3; ++devices) {
    train::batch_controller controller(devices, {.most = 4096});
    controller.load(saved.controller);
    const auto parts = controller.local_batches();
    const std::size_t batch = std::accumulate(parts.begin(), parts.end(), std::size_t{0});
    require(batch > 0 && batch <= 4096, "the batch is within its limits");
  }
}

void try_profile(const input& given) {
  const detail::device_table host({{.identity = "cpu x1"}, {.identity = "cpu x1", .max_lanes = 16}});
  const auto document = detail::read_json_file(given.path, given.bytes.size());
  const detail::loaded_profile profile({document, given.path}, host, "Example CPU");
  const auto again = detail::profile_to_json(host, profile.learnt, "Example CPU");
  try {
    const detail::loaded_profile reread({again, "saved"}, host, "Example CPU");
  } catch (const error& refusal) {
    require(false, refusal.what());  // What was loaded can be saved, and loaded again.
  }
}

void try_graph(const input& given) {
  const task_graph graph = read_task_graph(given.path);
  for (std::size_t id = 0; id < graph.tasks.size(); ++id) {
    for (const std::size_t earlier : graph.tasks[id].after) require(earlier < id, "tasks are in order");
  }
}

void try_scenario(const input& given) {
  const detail::scenario truth = read_scenario(given.path);
  for (const detail::scenario_task& task : truth.tasks) {
    require(std::isfinite(task.cost({0, truth.size}, truth.size)), "costs are finite");
    for (const std::size_t buffer : task.reads) require(buffer < truth.buffers.size(), "buffers exist");
  }
}

void try_trace(const input& given) {
  const trace run = read_trace(given.path);
  const trace_summary sums = summarise(run);
  require(sums.start <= sums.end, "time runs forwards");
  const std::string page = report_page(run, sums, "</script>");
  const std::size_t data = page.find('>', page.find("octet-stream"));
  require(page.find('<', data) == page.find("</script>\n<script type=\"module\">"), "no name becomes markup");
}

struct format {
  const char* name;
  std::string_view mark;  ///< An input goes to every reader whose mark it holds.
  void (*read)(const input&);
  std::size_t accepted = 0;
  std::size_t refused = 0;
};

auto formats = std::to_array<format>({{"Matrix Market", "%", try_matrix},
                                      {"IDX images", "\x08", try_images},  // Gzip's header has this byte too.
                                      {"IDX labels", "\x08", try_labels},
                                      {"--devices and YOKE_DEVICES", "", try_devices},
                                      {"--policy", "", try_policy},
                                      {"checkpoint header", "yokec", try_checkpoint_header},
                                      {"checkpoint body", "yokec", try_checkpoint_body},
                                      {"profile", "format", try_profile},
                                      {"graph", "output_bytes", try_graph},
                                      {"scenario", "epochs", try_scenario},
                                      {"trace", "raceEvents", try_trace}});

input saved_in_memory(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes), "it is saved");
  return {bytes, "/proc/self/fd/" + std::to_string(file)};
}

/// A reader that accepts nothing has been tried only on its first check. A replay of a few inputs is excused.
void report_reach() {
  const bool replay = std::ranges::all_of(formats, [](const format& each) { return each.refused < 1000; });
  for (const format& each : formats) {
    std::cerr << each.name << ": " << each.accepted << " accepted, " << each.refused << " refused\n";
    require(replay || each.accepted > 0, "every reader accepts a seed");
  }
}

}  // namespace
}  // namespace yoke::bench

// In place of the runtime, which is slow to build and would only store these numbers.
namespace yoke::detail {

std::size_t count_usable_cores() { return 1; }

device_descriptor describe_host(std::size_t threads) {
  bench::require(threads >= 1 && threads <= most_host_threads, "a host device can be made");
  return {};
}

device_descriptor describe_emulated(double slowdown, std::size_t memory_bytes, double link_gb_s) {
  bench::require(slowdown >= 1 && memory_bytes > 0 && link_gb_s > 0, "an emulated device can be made");
  return {};
}

}  // namespace yoke::detail

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  return std::atexit(yoke::bench::report_reach);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto given = yoke::bench::saved_in_memory({reinterpret_cast<const char*>(data), size});
  bool worth_keeping = size % 8 == 0;  // Refused inputs would crowd out the few that reach beyond the syntax.
  for (auto& each : yoke::bench::formats) {
    if (given.bytes.find(each.mark) == std::string_view::npos) continue;
    try {
      each.read(given);
      ++each.accepted;
      worth_keeping = true;
    } catch (const yoke::bench::bad_input&) {
      ++each.refused;
    } catch (const yoke::error&) {
      ++each.refused;
    }
  }
  return worth_keeping ? 0 : -1;
}

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::string bytes(data, data + size);
  if (seed % 2 == 0 || !yoke::bench::make_a_number_extreme(bytes, seed / 2) || bytes.size() > most) {
    return LLVMFuzzerMutate(data, size, most);
  }
  std::ranges::copy(bytes, data);
  return bytes.size();
}
// NOLINTEND(readability-identifier-naming)
