#pragma once

#include <yoke/error.hpp>

#include <cstddef>
#include <string>

namespace yoke::mpi {

/// What every rank throws when one has failed, or differs from the rest. All get this one type, so that all take the
/// same path. On a rank that failed, std::rethrow_if_nested gives its own exception.
class YOKE_DETAIL_SHARED rank_error : public error {
 public:
  rank_error(std::size_t rank, const std::string& cause)
      : error("rank " + std::to_string(rank) + ": " + cause), rank_(rank) {}

  /// The lowest of those at fault.
  [[nodiscard]] std::size_t rank() const { return rank_; }

 private:
  std::size_t rank_;
};

}  // namespace yoke::mpi
