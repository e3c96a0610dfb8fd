#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/consensus.hpp>
#include <yoke/detail/mpi/host_rows.hpp>

#include <algorithm>
#include <cstddef>
#include <future>
#include <span>
#include <system_error>
#include <vector>

namespace yoke::detail {

struct traffic {
  std::size_t bytes_in = 0;
  std::size_t bytes_out = 0;
};

/// One round of messages from rank to rank: halos, and rows that a border has passed over. They go straight from one
/// buffer's host memory to the other's.
class exchange {
 public:
  exchange(const communicator& ranks, consensus& agreement, traffic& moved)
      : ranks_(&ranks), agreement_(&agreement), moved_(&moved) {}

  [[nodiscard]] bool empty() const { return messages_.empty(); }

  /// Starts to bring `reader` those of the rows that it lacks. Every rank calls this for every reader.
  void bring(shared_storage& buffer, range window, std::size_t reader) {
    if (!buffer.directory) return;
    for (const range rows : unwrap(window, buffer.rows())) {
      buffer.directory->bring(rows, reader, [&](range part, std::size_t from, std::size_t to) {
        if (from == ranks_->rank()) send(buffer, part, to);
        if (to == ranks_->rank()) receive(buffer, part, from);
      });
    }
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
  }

 private:
  /// The rows are from an epoch that has failed, so no body should see them.
  static constexpr int halted_tag = 1;

  struct message {
    shared_storage* buffer = nullptr;
    range rows;
    bool incoming = false;
  };

  /// Rows that a failed device has lost go as empty messages.
  void send(shared_storage& buffer, range rows, std::size_t to) {
    bool intact = true;
    try {
      fetch_rows(buffer, rows);
    } catch (const error&) {
      intact = false;
    }
    const std::span<std::byte> bytes = host_bytes(buffer, rows);
    moved_->bytes_out += bytes.size();
    bytes_ += bytes.size();
    ranks_->for_each_part(bytes.size(), 1, [&](std::size_t first, int count) {
      check_mpi(MPI_Isend(bytes.data() + first, intact ? count : 0, MPI_BYTE, static_cast<int>(to),
                          agreement_->halted() ? halted_tag : 0, ranks_->handle(), note({&buffer, rows, false})));
    });
  }

  void receive(shared_storage& buffer, range rows, std::size_t from) {
    const std::span<std::byte> bytes = claim_rows(buffer, rows);
    moved_->bytes_in += bytes.size();
    bytes_ += bytes.size();
    ranks_->for_each_part(bytes.size(), 1, [&](std::size_t first, int count) {
      check_mpi(MPI_Irecv(bytes.data() + first, count, MPI_BYTE, static_cast<int>(from), MPI_ANY_TAG, ranks_->handle(),
                          note({&buffer, rows, true})));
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
  std::vector<MPI_Request> requests_;
  std::vector<MPI_Status> statuses_;
  std::future<void> helper_;
};

}  // namespace yoke::detail
