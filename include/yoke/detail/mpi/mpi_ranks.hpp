#pragma once

#include <yoke/detail/control/weights.hpp>
#include <yoke/detail/mpi/call_queue.hpp>
#include <yoke/detail/mpi/rank_run.hpp>
#include <yoke/detail/runtime/rank_group.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Everything that the ranks of one executor do together.
class mpi_ranks final : public rank_group {
 public:
  mpi_ranks(std::shared_ptr<communicator> ranks, std::shared_ptr<engine> local, std::vector<std::string> notes,
            const std::vector<double>& ratios)
      : shared_{std::move(ranks), std::move(local), std::move(notes)} {
    std::vector<device_info> own;
    together([&] {
      check_ratios(ratios);
      own = describe_devices(*shared_.local);
      shared_.agreement.call([&](fingerprint& print) {
        print.add("makes an executor with ", ratios.size(), " pinned ratios");
        for (const double ratio : ratios) print.add("pins a ratio with the bits ", std::bit_cast<std::uint64_t>(ratio));
      });
    });
    gather_devices(own);
    shared_.splits = std::make_unique<rank_splits>(*shared_.ranks, shared_.everyone.weights(task_limits{}), ratios);
  }

  [[nodiscard]] communicator& ranks() const { return *shared_.ranks; }
  [[nodiscard]] const traffic& moved() const { return shared_.rows.moved; }
  [[nodiscard]] const std::vector<device_info>& devices() const override { return shared_.everyone.devices; }

  [[nodiscard]] rank_splits& splits() const { return *shared_.splits; }

  std::shared_ptr<void> take_ticket() override { return std::make_shared<call_queue::ticket>(calls_); }

  report run(graph_state& graph, const run_request& request) override {
    const run_request holding{.on_start = request.on_start,
                              .instead = [&] { return rank_run(shared_, graph, request).run(); }};
    return static_cast<call_queue::ticket*>(request.ticket.get())->serve([&] {
      return shared_.agreement.together([&] { return run_graph(*shared_.local, graph, holding); });
    });
  }

  void all_gather(shared_storage& buffer) override {
    with_buffer(buffer, "gathers", every_rank, [&] { shared_.rows.replicate(buffer, buffer.all()); });
  }

  /// Empty on the other ranks.
  std::span<std::byte> gather_on(shared_storage& buffer, std::size_t root) {
    std::span<std::byte> all;
    with_buffer(buffer, "gathers", root, [&] {
      if (root >= ranks().size())
        throw error("cannot gather on rank " + std::to_string(root) + " of " + std::to_string(ranks().size()));
      split wanted(ranks().size());
      wanted[root] = buffer.all();
      all = bring(buffer, wanted);
    });
    return all;
  }

  /// This rank's share of the rows, and their bytes.
  std::pair<range, std::span<std::byte>> own_part(shared_storage& buffer, bool writing) {
    std::pair<range, std::span<std::byte>> own;
    with_buffer(buffer, writing ? "writes its part of" : "reads its part of", every_rank, [&] {
      const split shares = shared_.splits->shares_of(buffer.rows());
      own = {shares[ranks().rank()], bring(buffer, shares)};
      if (!writing) return;
      claim_rows(buffer, own.first);
      for (std::size_t rank = 0; rank < shares.size(); ++rank) shared_.rows.written(buffer, shares[rank], rank);
      release_rows_held_elsewhere(buffer);
    });
    return own;
  }

  void agree(const std::function<std::string()>& step) override {
    together([&] {
      const std::string outcome = step();
      shared_.agreement.call([&](fingerprint& print) { print.add(outcome); });
    });
  }

  void follow_rank_zero(std::span<std::byte> bytes) override {
    together([&] {
      shared_.agreement.call([&](fingerprint& print) { print.add("awaits a decision of ", bytes.size(), " bytes"); });
      ranks().broadcast(bytes, 0);
    });
  }

 private:
  template <class Work>
  void together(Work work) {
    call_queue::ticket(calls_).serve([&] { shared_.agreement.together(work); });
  }

  template <class Work>
  void with_buffer(shared_storage& buffer, std::string_view verb, std::size_t root, Work work) {
    if (body_owner != nullptr) throw error("a body cannot move rows between ranks; declare an access and use its view");
    together([&] {
      const auto mine = buffer.await_lock();
      refuse_lent_extent(buffer);
      const std::size_t writes = std::exchange(buffer.rewrites, 0);
      shared_.agreement.call([&](fingerprint& print) {
        print.add(verb, " a buffer of ", buffer.rows(), " rows of ", buffer.row_bytes(), " bytes");
        if (root != every_rank) print.add("does so on rank ", root);
        shared_.rows.describe(buffer, writes, print, "that buffer");
      });
      work();
    });
  }

  /// Each rank gets the rows at its place in `wanted`.
  std::span<std::byte> bring(shared_storage& buffer, const split& wanted) {
    exchange messages = shared_.rows.begin_exchange();
    for (std::size_t rank = 0; rank < wanted.size(); ++rank) messages.bring(buffer, wanted[rank], rank);
    messages.finish();
    std::span<std::byte> own;
    shared_.agreement.attempt([&] { own = fetch_rows(buffer, wanted[ranks().rank()]); });
    shared_.agreement.call();
    return own;
  }

  void check_ratios(const std::vector<double>& ratios) const {
    if (ratios.empty()) return;
    if (ratios.size() != ranks().size()) {
      throw error(std::to_string(ratios.size()) + " ratios are pinned, but the communicator has " +
                  std::to_string(ranks().size()) + " ranks");
    }
    if (!are_weights(ratios)) throw error("pinned ratios must be finite, not negative, and not all zero");
  }

  void gather_devices(const std::vector<device_info>& own) {
    struct numbers {
      std::size_t kind;
      std::size_t threads;
      std::size_t memory_bytes;
      double speed_hint;
    };
    std::vector<std::string> own_names;
    std::vector<numbers> own_numbers;
    for (const device_info& each : own) {
      own_names.push_back("rank " + std::to_string(ranks().rank()) + ": " + each.name);
      own_numbers.push_back({static_cast<std::size_t>(each.kind), each.threads, each.memory_bytes, each.speed_hint});
    }
    const auto names = ranks().all_gather(own_names);
    const auto all_numbers = ranks().all_gather(own_numbers);
    for (std::size_t rank = 0; rank < names.size(); ++rank) {
      std::vector<device_info> theirs;
      for (const auto& [kind, threads, memory_bytes, speed_hint] : all_numbers[rank]) {
        theirs.push_back(
            {names[rank][theirs.size()], static_cast<device_kind>(kind), threads, memory_bytes, speed_hint});
      }
      shared_.everyone.add_rank(theirs);
    }
  }

  rank_context shared_;
  call_queue calls_;
};

}  // namespace yoke::detail
