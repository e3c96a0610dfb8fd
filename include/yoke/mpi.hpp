#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <mpi.h>

#include <yoke/detail/mpi/host_share.hpp>
#include <yoke/detail/mpi/mpi_ranks.hpp>
#include <yoke/mpi/rank_error.hpp>
#include <yoke/yoke.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace yoke {
namespace detail {

// A buffer may be larger than this host's memory, since a rank touches only its own rows.
inline const bool allows_oversized_buffers = (may_overcommit = true);

}  // namespace detail

namespace mpi {

struct options {
  /// This rank's. Empty: what YOKE_DEVICES names, or else its part of the host's GPUs and cores.
  std::vector<device> devices;
  /// One for each rank, to split tasks in fixed proportions. Empty: by measured capacity.
  std::vector<double> ratios;
};

/// One rank's part of a buffer, good until the next epoch starts.
template <class T>
struct local_rows {
  range rows;
  std::span<T> values;  ///< From the first element of row `rows.begin`.
};

/// Runs graphs on the devices of all the ranks of a communicator. Every rank builds the same graphs, and makes the same
/// calls on its executor in the same order. It starts MPI if the program has not.
class executor : public yoke::executor {
 public:
  explicit executor(MPI_Comm ranks, const options& chosen = {}) : executor(prepare(ranks, chosen), chosen) {}

  [[nodiscard]] std::size_t rank() const { return group().ranks().rank(); }
  [[nodiscard]] std::size_t ranks() const { return group().ranks().size(); }

  /// Gives every rank all the rows. The buffer's own read() and write() then work again.
  template <class T>
  std::span<const T> gather(const buffer<T>& source) {
    group().all_gather(*detail::handles::state(source));
    return source.read();
  }

  /// All the rows on `root`, and none on the others.
  template <class T>
  [[nodiscard]] std::span<const T> gather(const buffer<T>& source, std::size_t root) {
    return as<const T>(group().gather_on(*detail::handles::state(source), root));
  }

  /// This rank's share of the rows, as a task with one index for each would have it.
  template <class T>
  [[nodiscard]] local_rows<const T> read_local(const buffer<T>& source) {
    const auto [rows, bytes] = group().own_part(*detail::handles::state(source), false);
    return {rows, as<const T>(bytes)};
  }

  /// The same, for changing them. This rank then keeps no others.
  template <class T>
    requires(!std::is_const_v<T>)
  [[nodiscard]] local_rows<T> write_local(const buffer<T>& target) {
    const auto [rows, bytes] = group().own_part(*detail::handles::state(target), true);
    return {rows, as<T>(bytes)};
  }

 private:
  struct parts {
    std::shared_ptr<detail::communicator> ranks;
    std::vector<device> devices;
    std::vector<std::string> notes;
  };

  executor(parts made, const options& chosen) : yoke::executor(made.devices) {
    spread_over(std::make_shared<detail::mpi_ranks>(std::move(made.ranks), detail::engine_of<yoke::executor>(*this),
                                                    std::move(made.notes), chosen.ratios));
  }

  static parts prepare(MPI_Comm users, const options& chosen) {
    parts made{std::make_shared<detail::communicator>(users), chosen.devices, {}};
    std::optional<std::vector<detail::device_descriptor>> named;
    detail::gpu_discovery discovered;
    detail::consensus agreement(*made.ranks);
    agreement.attempt([&] {
      if (chosen.devices.empty()) named = detail::descriptors_from_environment();
      if (chosen.devices.empty() && !named) discovered = detail::find_gpus();
    });
    agreement.call();
    // Every rank takes part in the sharing, even one whose devices are named.
    const std::vector<detail::device_descriptor> share = detail::share_of_host(*made.ranks, discovered);
    if (!chosen.devices.empty()) return made;
    for (const auto& descriptor : named ? *named : share)
      made.devices.push_back(detail::handles::make<device>(descriptor));
    made.notes = std::move(discovered.notes);
    return made;
  }

  template <class T>
  static std::span<T> as(std::span<std::byte> bytes) {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  [[nodiscard]] detail::mpi_ranks& group() const {
    detail::rank_group* const found = detail::ranks_of<yoke::executor>(*this);
    if (found == nullptr) throw error("this executor has been moved from");
    return static_cast<detail::mpi_ranks&>(*found);
  }
};

}  // namespace mpi
}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
