#pragma once

#include <yoke/detail/mpi/communicator.hpp>
#include <yoke/detail/mpi/fingerprint.hpp>
#include <yoke/mpi/rank_error.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace yoke::detail {

/// Keeps the ranks in step. Whatever they do together begins with a consensus round, and a rank that fails makes one
/// too. Every consensus round is the same collective, so any two match, and a disagreement is an error and never a
/// hang.
class consensus {
 public:
  using statement = std::function<void(fingerprint&)>;

  explicit consensus(const communicator& ranks) : ranks_(&ranks) {}

  /// This rank, or one that it has heard from, has failed. It runs no body until the next consensus round.
  [[nodiscard]] bool halted() const { return halted_; }
  void halt() { halted_ = true; }

  /// Does some local work. If that throws, the next consensus round does.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (...) {
      note_failure();
    }
  }

  /// Calls `work`, which may make consensus rounds. If it throws on any rank, the others throw from their next one.
  template <class Work>
  auto together(Work work) {
    ranks_->require_usable();
    try {
      return work();
    } catch (...) {
      if (std::current_exception() == agreed_) throw;
      note_failure();
    }
    static_cast<void>(muster(0, 0));
    std::terminate();  // This rank has failed, so that has thrown.
  }

  /// Throws on every rank if any has failed or states something else. Returns the `flags`, of
  /// three bits, that any has raised.
  unsigned call(const statement& state, unsigned flags = 0) {
    fingerprint hashed;
    state(hashed);
    const answer heard = muster(hashed.hash(), flags);
    if (!heard.alike) explain_difference(state);
    return heard.flags;
  }

  /// Where the ranks are known to be in step.
  unsigned call(unsigned flags = 0) {
    return call([](fingerprint& print) { print.add("is inside an epoch"); }, flags);
  }

  /// Throws what an earlier consensus round has thrown on every rank.
  [[noreturn]] void rethrow(const std::exception_ptr& agreed) { std::rethrow_exception(agreed_ = agreed); }

 private:
  struct answer {
    bool alike = true;
    unsigned flags = 0;
  };

  void note_failure() {
    if (!failure_) failure_ = std::current_exception();
    halt();
  }

  answer muster(std::uint64_t hash, unsigned flags) {
    const auto half = static_cast<std::int64_t>(hash >> 1U);
    const auto ranks_from_here = static_cast<std::int64_t>(ranks_->size() - ranks_->rank());
    std::array<std::int64_t, 6> most{half, -half, failure_ ? ranks_from_here : 0, flags & 1U, flags & 2U, flags & 4U};
    ranks_->complete(sizeof(most), [&](MPI_Comm all, MPI_Request* request) {
      return MPI_Iallreduce(MPI_IN_PLACE, most.data(), static_cast<int>(most.size()), MPI_INT64_T, MPI_MAX, all,
                            request);
    });
    halted_ = false;
    if (most[2] > 0) {
      const std::size_t culprit = ranks_->size() - static_cast<std::size_t>(most[2]);
      const std::exception_ptr own = std::exchange(failure_, nullptr);
      raise({culprit, ranks_->text_of(culprit, own ? message_of(own) : "")}, own);
    }
    return {most[0] == -most[1], static_cast<unsigned>(most[3] | most[4] | most[5])};
  }

  static std::string message_of(const std::exception_ptr& failure) {
    try {
      std::rethrow_exception(failure);
    } catch (const std::exception& cause) {
      return cause.what();
    } catch (...) {
      return "an exception that is no std::exception";
    }
  }

  [[noreturn]] void explain_difference(const statement& state) {
    fingerprint own(true);
    state(own);
    const auto hashes = ranks_->all_gather(std::vector{own.hash()});
    const auto odd = std::ranges::find_if(hashes, [&](const auto& each) { return each != hashes.front(); });
    const std::size_t culprit = odd == hashes.end() ? 0 : static_cast<std::size_t>(odd - hashes.begin());

    const bool speaks = ranks_->rank() == 0 || ranks_->rank() == culprit;
    const auto statements = ranks_->all_gather(speaks ? own.statements() : std::vector<std::string>());
    const auto [usual, other] = std::ranges::mismatch(statements.front(), statements[culprit]);
    const std::string nothing = "has nothing more";
    raise({culprit, "it " + (other == statements[culprit].end() ? nothing : *other) + ", where rank 0 " +
                        (usual == statements.front().end() ? nothing : *usual) + "; every rank must do the same"},
          nullptr);
  }

  [[noreturn]] void raise(const mpi::rank_error& shared, const std::exception_ptr& own) {
    try {
      if (!own) throw mpi::rank_error(shared);
      try {
        std::rethrow_exception(own);
      } catch (...) {
        std::throw_with_nested(shared);
      }
    } catch (...) {
      agreed_ = std::current_exception();
      throw;
    }
  }

  const communicator* ranks_;
  bool halted_ = false;
  std::exception_ptr failure_;
  std::exception_ptr agreed_;  // Every rank has it, so it needs no consensus round on its way out.
};

}  // namespace yoke::detail
