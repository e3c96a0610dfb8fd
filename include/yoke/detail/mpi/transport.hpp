#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/consensus.hpp>
#include <yoke/detail/mpi/exchange.hpp>
#include <yoke/detail/mpi/host_rows.hpp>
#include <yoke/detail/mpi/joining_op.hpp>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

namespace yoke::detail {

/// Moves the rows of buffers between ranks, and keeps their directories. Every rank makes the same calls.
class transport {
 public:
  traffic moved;

  transport(const communicator& ranks, consensus& agreement) : ranks_(&ranks), agreement_(&agreement) {}

  [[nodiscard]] exchange begin_exchange() { return {*ranks_, *agreement_, moved}; }

  /// Adds what the ranks must agree on before they move a buffer's rows.
  template <class... Name>
  void describe(const shared_storage& buffer, std::size_t writes, fingerprint& print, const Name&... name) const {
    if (buffer.directory && !buffer.directory->is_for(ranks_->rank(), ranks_->size()))
      throw error("a buffer is spread over the ranks of another communicator; gather it there first");
    print.add("has made ", writes, " calls of write() or set() on ", name...);
    print.add("has ", name..., " in the state ", buffer.directory ? buffer.directory->history() : 0);
  }

  /// The rows are current on `writer` alone, which may be every_rank.
  void written(shared_storage& buffer, range rows, std::size_t writer) const {
    if (buffer.bytes_of(rows) == 0 || (writer == every_rank && !buffer.directory)) return;
    const auto steady = buffer.hold_still();
    if (!buffer.directory) buffer.directory = std::make_shared<row_directory>(ranks_->rank(), ranks_->size());
    buffer.directory->written(rows, writer);
    if (buffer.directory->owners().empty()) buffer.directory.reset();
  }

  /// `reader` has just been brought the rows, and keeps them in place of their owners.
  void hand_over(shared_storage& buffer, range rows, std::size_t reader) const {
    if (!buffer.directory) return;
    for (const owned_rows& part : buffer.directory->owners_within(rows)) written(buffer, part.rows, reader);
  }

  /// Makes rows current on every rank. Those that are about to be overwritten may have been lost.
  void replicate(shared_storage& buffer, range rows, bool contents_matter = true) {
    if (!buffer.directory) return;
    const std::vector<owned_rows> parts = buffer.directory->owners_within(rows);
    if (parts.empty()) return;
    agreement_->attempt([&] { fetch_own(buffer, parts, contents_matter); });
    agreement_->call();
    for (const owned_rows& part : parts) {
      const bool own = part.rank == ranks_->rank();
      (own ? moved.bytes_out : moved.bytes_in) += buffer.bytes_of(part.rows);
      if (!own) claim_rows(buffer, part.rows);
    }
    if (!all_gather(buffer, parts)) {
      for (const owned_rows& part : parts) ranks_->broadcast(host_bytes(buffer, part.rows), part.rank);
    }
    written(buffer, rows, every_rank);
  }

  /// Adds up every rank's `sums` over the rows that a merge sets, and leaves them zero. Sums that
  /// were `made_everywhere`, by a task that every rank ran, count once.
  void merge(const access& target, shared_storage& sums, bool made_everywhere) {
    shared_storage& totals = shared_storage::of(*target.buffer);
    const range rows = target.map.fixed;
    if (totals.bytes_of(rows) == 0) return;
    if (target.keeps_old_sums) replicate(totals, rows);
    agreement_->attempt([&] {
      fetch_rows(sums, rows);
      if (target.keeps_old_sums) fetch_rows(totals, rows);
    });
    agreement_->call();

    const std::span<std::byte> own = claim_rows(sums, rows);
    if (!made_everywhere) add_over_ranks(own, target);

    const std::span<std::byte> result = claim_rows(totals, rows);
    if (!target.keeps_old_sums) target.blank(result.data(), result.size());
    target.drain(result.data(), own.data(), own.size());
    written(totals, rows, every_rank);
  }

 private:
  /// Through rank 0, because MPI_Allreduce need not give every rank the same bits.
  void add_over_ranks(std::span<std::byte> own, const access& target) {
    const std::size_t element_bytes = target.buffer->element_bytes();
    const bool root = ranks_->rank() == 0;
    const joining_op sum(target);
    ranks_->for_each_part(own.size() / element_bytes, element_bytes, [&](std::size_t first, int count) {
      std::byte* const part = own.data() + first * element_bytes;
      ranks_->complete(static_cast<std::size_t>(count) * element_bytes, [&](MPI_Comm all, MPI_Request* request) {
        return MPI_Ireduce(root ? MPI_IN_PLACE : part, root ? part : nullptr, count, sum.type(), sum.op(), 0, all,
                           request);
      });
    });
    ranks_->broadcast(own, 0);
    moved.bytes_in += own.size();
    moved.bytes_out += own.size();
  }

  void fetch_own(shared_storage& buffer, std::span<const owned_rows> parts, bool contents_matter) const {
    for (const owned_rows& part : parts) {
      try {
        if (part.rank == ranks_->rank()) fetch_rows(buffer, part.rows);
      } catch (const error&) {
        if (contents_matter) throw;
      }
    }
  }

  /// False unless several ranks have one part each, and all of them fit a message.
  [[nodiscard]] bool all_gather(shared_storage& buffer, std::span<const owned_rows> parts) const {
    const range all = hull(parts.front().rows, parts.back().rows);
    if (parts.size() == 1 || buffer.bytes_of(all) > ranks_->most_message_bytes) return false;
    std::vector<int> counts(ranks_->size());
    std::vector<int> offsets(ranks_->size());
    for (const owned_rows& part : parts) {
      if (counts[part.rank] > 0) return false;
      counts[part.rank] = static_cast<int>(buffer.bytes_of(part.rows));
      offsets[part.rank] = static_cast<int>(buffer.bytes_of({all.begin, part.rows.begin}));
    }
    ranks_->complete(buffer.bytes_of(all), [&](MPI_Comm ranks, MPI_Request* request) {
      return MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, host_bytes(buffer, all).data(), counts.data(), offsets.data(),
                             MPI_BYTE, ranks, request);
    });
    return true;
  }

  const communicator* ranks_;
  consensus* agreement_;
};

}  // namespace yoke::detail
