#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/consensus.hpp>
#include <yoke/detail/mpi/host_rows.hpp>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <future>
#include <memory>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

namespace yoke::detail {

struct traffic {
  std::size_t bytes_in = 0;
  std::size_t bytes_out = 0;
};

/// One round of messages from rank to rank: halos, and rows that a border has passed over. Whole rows go straight from
/// one buffer's host memory to the other's, and named rows and columns are packed.
class exchange {
 public:
  exchange(const communicator& ranks, consensus& agreement, traffic& moved)
      : ranks_(&ranks), agreement_(&agreement), moved_(&moved) {}

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  /// Starts to bring `reader` those of the rows that it lacks. Every rank calls this for every reader.
  void bring(shared_storage& buffer, range window, std::size_t reader) {
    if (!buffer.directory) return;
    const auto pass_part = [&](range part, std::size_t from, std::size_t to) { pass(buffer, part, from, to); };
    for (const range rows : unwrap(window, buffer.rows())) buffer.directory->bring(rows, reader, pass_part);
  }

  /// The same for what some indices need through one access.
  void bring(const task& job, const access& through, range indices, std::size_t reader) {
    shared_storage& buffer = shared_storage::of(*through.buffer);
    if (!buffer.directory) return;
    const range window = job.window(through, indices);
    const bool is_named = through.map.names && !through.map.names->is_idle;
    if (!is_named && !through.map.is_transposed()) {
      bring(buffer, window, reader);
      return;
    }
    buffer.directory->lend(window, reader, [&](range part, std::size_t from, std::size_t to) {
      if (is_named) {
        pass_named(buffer, through.map.names->set_of(job.entries(through, indices)), part, from, to);
      } else {
        const std::size_t element_bytes = buffer.element_bytes();
        pass_pieces({&buffer,
                     part,
                     {indices.size() * element_bytes, buffer.row_bytes()},
                     part.size(),
                     indices.begin * element_bytes,
                     nullptr,
                     {}},
                    from, to);
      }
    });
  }

  /// Whether some indices can run while the messages are on their way.
  [[nodiscard]] bool spares(const task& job, range indices) const {
    return std::ranges::none_of(job.accesses, [&](const access& through) {
      return through.mode != access_mode::accumulate && std::ranges::any_of(messages_, [&](const message& each) {
               return each.buffer == through.buffer.get() && (each.incoming || through.writes()) &&
                      windows_overlap(job.window(through, indices), each.rows, each.buffer->rows());
             });
    });
  }

  /// Most MPI libraries move a large message only while they are being called, so a thread does that where it may.
  void keep_moving() {
    constexpr std::size_t sent_at_once = 64 << 10;
    if (!ranks_->allows_any_thread() || bytes_ <= sent_at_once) return;
    try {
      helper_ = std::async(std::launch::async, [this] { await_all(); });
    } catch (const std::system_error&) {
      return;  // The process is out of threads, and finish() does the work.
    }
  }

  void finish() {
    if (helper_.valid()) {
      helper_.get();
    } else if (!empty()) {
      await_all();
    }
    for (std::size_t i = 0; i < messages_.size(); ++i) {
      if (!messages_[i].incoming) continue;
      int bytes = 0;
      MPI_Get_count(&statuses_[i], MPI_BYTE, &bytes);
      if (bytes == 0) mark_lost(*messages_[i].buffer, messages_[i].rows);
      if (statuses_[i].MPI_TAG == halted_tag) agreement_->halt();
    }
    for (packed_message& each : packed_) {
      if (each.incoming) move(action::unpack, each);
    }
  }

 private:
  /// The rows are from an epoch that has failed, so no body should see them.
  static constexpr int halted_tag = 1;

  struct message {
    shared_storage* buffer = nullptr;
    range rows;
    bool incoming = false;
  };

  /// Pieces of some rows, which travel side by side.
  struct packed_message {
    shared_storage* buffer = nullptr;
    range rows;
    scattered_pieces pieces;
    std::size_t count = 0;
    std::size_t offset = 0;                   // Of each piece in its row.
    std::shared_ptr<const named_rows> named;  // Holds the positions.
    std::vector<std::byte> bytes;
    bool incoming = false;
  };

  void pass(shared_storage& buffer, range rows, std::size_t from, std::size_t to) {
    if (from == ranks_->rank()) send({&buffer, rows}, host_bytes(buffer, rows), try_to_fetch(buffer, rows), to);
    if (to == ranks_->rank()) receive({&buffer, rows, true}, claim_rows(buffer, rows), from);
  }

  void pass_named(shared_storage& buffer, const std::shared_ptr<const named_rows>& named, range part, std::size_t from,
                  std::size_t to) {
    // Not straight into the buffer, where another access's rows may be arriving.
    named->runs.for_each_in(
        part, [&](range run) { pass_pieces({&buffer, run, {buffer.bytes_of(run), 0}, 1, 0, nullptr, {}}, from, to); });
    const range own = named->singles_in(part);
    if (own.empty()) return;
    pass_pieces({&buffer,
                 named->span_in(part),
                 {buffer.row_bytes(), buffer.row_bytes(), &named->singles[own.begin]},
                 own.size(),
                 0,
                 named,
                 {}},
                from, to);
  }

  void pass_pieces(packed_message made, std::size_t from, std::size_t to) {
    packed_message& own = packed_.emplace_back(std::move(made));
    own.bytes.resize(own.count * own.pieces.bytes);
    own.incoming = to == ranks_->rank();
    if (own.incoming) {
      claim_rows(*own.buffer, own.rows);
      receive({own.buffer, own.rows, true}, own.bytes, from);
      return;
    }
    const bool intact = try_to_fetch(*own.buffer, own.rows);
    move(action::pack, own);
    send({own.buffer, own.rows}, own.bytes, intact, to);
  }

  static void move(action what, packed_message& own) {
    std::byte* const apart = host_bytes(*own.buffer, own.rows).data() + own.offset;
    const bool packs = what == action::pack;
    move_pieces({.what = what,
                 .rows = own.rows,
                 .from = packs ? apart : own.bytes.data(),
                 .to = packs ? own.bytes.data() : apart,
                 .bytes = own.bytes.size(),
                 .pieces = own.pieces});
  }

  /// False when a failed device has lost them.
  static bool try_to_fetch(shared_storage& buffer, range rows) {
    try {
      fetch_rows(buffer, rows);
    } catch (const error&) {
      return false;
    }
    return true;
  }

  /// Rows that are not `intact` go as empty messages.
  void send(const message& about, std::span<std::byte> bytes, bool intact, std::size_t to) {
    moved_->bytes_out += bytes.size();
    bytes_ += bytes.size();
    ranks_->for_each_part(bytes.size(), 1, [&](std::size_t first, int count) {
      check_mpi(MPI_Isend(bytes.data() + first, intact ? count : 0, MPI_BYTE, static_cast<int>(to),
                          agreement_->halted() ? halted_tag : 0, ranks_->handle(), note(about)));
    });
  }

  void receive(const message& about, std::span<std::byte> bytes, std::size_t from) {
    moved_->bytes_in += bytes.size();
    bytes_ += bytes.size();
    ranks_->for_each_part(bytes.size(), 1, [&](std::size_t first, int count) {
      check_mpi(MPI_Irecv(bytes.data() + first, count, MPI_BYTE, static_cast<int>(from), MPI_ANY_TAG, ranks_->handle(),
                          note(about)));
    });
  }

  MPI_Request* note(const message& started) {
    messages_.push_back(started);
    statuses_.emplace_back();
    return &requests_.emplace_back(MPI_REQUEST_NULL);
  }

  void await_all() { await(requests_, bytes_, statuses_.data()); }

  const communicator* ranks_;
  consensus* agreement_;
  traffic* moved_;
  std::size_t bytes_ = 0;
  std::vector<message> messages_;
  std::deque<packed_message> packed_;
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;
  std::future<void> helper_;
};

}  // namespace yoke::detail
