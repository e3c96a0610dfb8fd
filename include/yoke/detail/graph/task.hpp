#pragma once

#include <yoke/detail/graph/index_table.hpp>
#include <yoke/detail/graph/segment_table.hpp>
#include <yoke/detail/memory/binding.hpp>
#include <yoke/detail/memory/storage.hpp>
#include <yoke/detail/region/mapping.hpp>
#include <yoke/detail/util/accumulation.hpp>
#include <yoke/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

class cuda_lane;
class kernel_chain;
class stop_poll;

enum class access_mode : std::uint8_t {
  read,
  update,
  overwrite,
  accumulate,  ///< Adds to a device's partial sums, which a later task merges into the buffer.
  value,       ///< A scalar, read on the host at the launch.
};

/// Joins `bytes` of elements at `from` into those at `to`, and leaves the identity at `from`.
using drain_function = void (*)(std::byte* to, std::byte* from, std::size_t bytes);
/// Fills `bytes` with the identity.
using clear_function = void (*)(std::byte* to, std::size_t bytes);

struct access {
  std::shared_ptr<storage> buffer;
  access_mode mode = access_mode::read;
  mapping map;
  drain_function drain = nullptr;  ///< Of an accumulation.
  bool keeps_old_sums = false;     ///< Of an accumulation.
  bool sums_are_real = false;      ///< Not integers.
  accumulation joins = accumulation::sum;
  clear_function clear = nullptr;  ///< Null when the identity is all zero bytes.

  /// Memory for some rows that nothing has been accumulated into.
  [[nodiscard]] host_block blank_rows(range rows) const {
    host_block made = host_block::zeroed(buffer->bytes_of(rows));
    if (clear != nullptr) clear(made.data, made.bytes);
    return made;
  }

  void blank(std::byte* to, std::size_t bytes) const {
    if (clear != nullptr) {
      clear(to, bytes);
    } else {
      std::fill_n(to, bytes, std::byte{0});
    }
  }

  [[nodiscard]] bool writes() const { return mode == access_mode::update || mode == access_mode::overwrite; }
  [[nodiscard]] bool reads() const { return mode != access_mode::overwrite && mode != access_mode::accumulate; }
};

/// A merge that the last block of an accumulating kernel carries out, which saves it a launch.
struct fused_merge {
  std::size_t access = 0;
  std::byte* totals = nullptr;  ///< Laid out as the partial sums are.
  bool keeps_totals = false;
};

/// What a launcher needs to run one item, or on the host a part of one.
struct launch {
  range indices;
  std::span<const binding> bindings;  ///< One for each access, in order.
  std::size_t device = 0;
  std::size_t lane = 0;

  // On a GPU, whose ordinal is current.
  CUstream_st* stream = nullptr;
  int ordinal = 0;
  cuda_lane* resources = nullptr;

  stop_poll* poll = nullptr;      ///< On a CPU thread, when a stop may cut the item short.
  kernel_chain* chain = nullptr;  ///< Takes the kernels in place of the stream. Never for a chunk.
  // NOLINTNEXTLINE(readability-redundant-member-init): g++ would warn wherever a launch leaves it out
  std::span<const fused_merge> fused_merges = {};
};

using launcher = void (*)(const task&, const launch&);

/// The accumulation whose partial sums a task merges.
struct sum_source {
  std::size_t task = 0;  ///< Its position in the graph.
  std::size_t access = 0;
};

/// All of the first task ends before any of the second starts.
using precedence = std::pair<std::size_t, std::size_t>;

/// What the user has asked of a task's placement.
struct task_limits {
  std::size_t min_item = 1;
  std::size_t alignment = 1;         ///< Items start on multiples of this.
  std::vector<double> ratios;        ///< Pinned, one for each device; or empty.
  std::vector<std::size_t> devices;  ///< The only ones allowed; or empty.

  [[nodiscard]] bool bar(std::size_t device) const {
    if (!ratios.empty() && ratios[device] == 0) return true;
    return !devices.empty() && std::ranges::count(devices, device) == 0;
  }
};

/// The least multiple of both `a` and `b` that is at least `least`. Anything over `size` is as good as `size`.
inline std::size_t common_grain(std::size_t a, std::size_t b, std::size_t least, std::size_t size) {
  const std::size_t whole = std::max<std::size_t>(size, 1);
  const std::size_t factor = a / std::gcd(a, b);
  if (factor > whole / b || least >= whole) return whole;
  return std::min(round_up(least, factor * b), whole);
}

/// An inner graph's tasks stand between two of their own, which carry the edges of the whole.
struct control_region {
  std::size_t reach = 0;  ///< From the opening task to the closing one.
  /// How often the tasks between may run. They then start and end as one. Nothing: they are plain tasks of the graph.
  /// If the opening task has an access, that is a flag, which ends the passes when it is false.
  std::optional<std::size_t> passes;
};

/// One of the tasks that a fused task runs in turn.
struct fused_member {
  const task* job = nullptr;
  launcher on_host = nullptr;  ///< This and the rest are copies, so that a tiny task costs no visit to `job`.
  std::size_t size = 0;
  std::size_t accesses = 0;
};

/// When the offsets and indices behind a task's mappers are read.
enum class structure_use : std::uint8_t {
  none,
  constant,   ///< Before an epoch, since the graph does not write them.
  rewritten,  ///< Whenever the task opens.
  ignored,    ///< Never: the graph writes them, and the task can do without.
};

/// The devices with memories of their own that an algorithm could keep its data on.
struct device_outline {
  std::size_t count = 0;
  std::size_t least_budget = SIZE_MAX;
  bool are_gpus = false;
};

/// An algorithm may have several sets of tasks, of which each executor runs one. Variant 0 suits any devices. The tasks
/// of the others have a size of 0 until they are chosen.
struct variant_membership {
  unsigned variants = 1;  ///< A bit for each that the task is in.
  std::size_t size = 0;   ///< When it is chosen.
  /// Of the algorithm's first task, which is split. Returns the variant.
  std::function<unsigned(const device_outline&)> choose;
};

/// What a task stands for in a graph of several epochs. See `unroller`.
enum class epoch_mark : std::uint8_t {
  none,
  test,  ///< Its access is a flag. If that is false, nothing that waits for it runs.
  end,   ///< It ends when its epoch and all before it have.
};

/// A task with its types erased.
struct task {
  std::string name;
  std::size_t size = 1;     ///< Indices, or rows of a shape. 1 when unsplit.
  std::size_t columns = 1;  ///< Of a shape.
  std::vector<access> accesses;

  bool split = false;
  bool chunked = false;    ///< The body gets a whole range, with views that cover exactly its rows.
  bool host_only = false;  ///< Runs in host memory, whatever the devices.
  bool internal = false;   ///< Finishes the user's task before it: a reduction's root, a merge, or an enclosure's end.
  /// A host task without side effects, which a recording may run on each GPU that needs its results.
  bool is_replicable = false;
  bool is_fusible = false;         ///< A merge that is small enough to become a fused_merge, of a kernel of yoke's.
  bool rounds_alike = false;       ///< It gives the same bits on every device.
  bool is_interleaved = false;     ///< Its items read rows that others of them write, and need no order for that.
  bool fetches_structure = false;  ///< It only brings the next task's offsets and indices to the host.
  structure_use structure = structure_use::none;
  epoch_mark mark = epoch_mark::none;
  std::shared_ptr<const variant_membership> variant;
  std::size_t leaf = 1;  ///< Indices in a leaf of a reduction's tree. Items start on leaves.
  std::optional<sum_source> merges;
  std::optional<control_region> opens;
  std::span<const fused_member> members;  ///< Of a fused task, whose body owns them.
  std::size_t fused_indices = 0;          ///< Of those among them that the user split.
  task_limits limits;

  std::shared_ptr<const void> body;
  launcher on_host = nullptr;
  launcher on_cuda = nullptr;
  /// Loads the task's kernel on the current GPU and returns the cudaError_t. Null when the kernels are the user's.
  int (*load_kernel)() = nullptr;

  /// Gives those two for the merges of its accumulations. Null unless nvcc compiled it.
  std::pair<launcher, int (*)()> (*merge_on_cuda)() = nullptr;
  /// Of a reduction: fits its leaves, and the task that joins them, to its size.
  void (*fit_leaves)(task& compute, task& join) = nullptr;

  [[nodiscard]] range indices() const { return {0, size}; }

  /// The step in which an item may be cut further.
  [[nodiscard]] std::size_t grain() const { return common_grain(leaf, limits.alignment, limits.min_item, size); }

  /// The user has not asked for it.
  [[nodiscard]] bool is_hidden() const {
    return fetches_structure || (variant && variant->variants % 2 == 0 && size == 0);
  }

  /// The window that some indices touch through one of the accesses. Only for the run that holds its buffers.
  [[nodiscard]] range window(const access& through, range part) const {
    const mapping& map = through.map;
    if (!map.has_structure() || (map.names && map.names->is_idle)) return declared_window(through, part);
    const range rows =
        map.names ? map.names->span_of(entries(through, part)) : map.segments->rows_of(map.shifted(part));
    return through.buffer->row_bytes() == 0 ? range{} : intersection(rows, through.buffer->all());
  }

  /// The rows of an indexed access's indices.
  [[nodiscard]] range entries(const access& through, range part) const {
    return through.map.names->entries_of(through.map.shifted(part), split);
  }

  /// The memory that they need for it.
  [[nodiscard]] std::size_t window_bytes(const access& through, range part) const {
    const storage& buffer = *through.buffer;
    return through.map.is_transposed() ? buffer.rows() * part.size() * buffer.element_bytes()
                                       : buffer.bytes_of(window(through, part));
  }

  /// What would have to travel of some rows of that window. For an indexed access it is an estimate.
  [[nodiscard]] double needed_bytes(const access& through, range part, range rows) const {
    const storage& buffer = *through.buffer;
    if (through.map.is_transposed()) return static_cast<double>(rows.size() * part.size() * buffer.element_bytes());
    if (!through.map.names || through.map.names->is_idle) return static_cast<double>(buffer.bytes_of(rows));
    return through.map.names->rows_named(entries(through, part), rows) * static_cast<double>(buffer.row_bytes());
  }

  /// A window that holds them, whatever any buffer holds.
  [[nodiscard]] range declared_window(const access& through, range part) const {
    const std::size_t rows = through.buffer->rows();
    const range result = through.map(part, rows);
    const bool users_choice = through.map.kind == mapping::rule::custom || through.map.kind == mapping::rule::fixed;
    if (users_choice && (result.begin > result.end || result.end > rows)) {
      fail_task(name, "the mapper of " + describe(through) + " maps indices " + to_text(part) + " to rows " +
                          to_text(result) + ", which are not in the buffer");
    }
    return through.buffer->row_bytes() == 0 ? range{} : result;
  }

  /// Buffers have no names, so messages give the position among the task's accesses.
  [[nodiscard]] std::string describe(const access& which) const {
    return "buffer " + std::to_string(&which - accesses.data() + 1) + " (" + std::to_string(which.buffer->rows()) +
           " rows)";
  }
};

}  // namespace yoke::detail
