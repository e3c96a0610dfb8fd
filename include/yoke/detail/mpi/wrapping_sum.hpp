#pragma once

#include <yoke/detail/mpi/communicator.hpp>

#include <cstddef>
#include <cstdint>

namespace yoke::detail {

/// MPI_SUM, but for 8 and 16 bits an operation that wraps as the devices' sums do. Open MPI's own saturates there on
/// CPUs with AVX, which also spoils every negative number, since those travel as unsigned.
class wrapping_sum {
 public:
  explicit wrapping_sum(std::size_t element_bytes) {
    if (element_bytes == 1) check_mpi(MPI_Op_create(add<std::uint8_t>, 1, &op_));
    if (element_bytes == 2) check_mpi(MPI_Op_create(add<std::uint16_t>, 1, &op_));
  }
  wrapping_sum(const wrapping_sum&) = delete;
  wrapping_sum& operator=(const wrapping_sum&) = delete;
  ~wrapping_sum() {
    if (op_ != MPI_SUM) MPI_Op_free(&op_);
  }

  [[nodiscard]] MPI_Op op() const { return op_; }

 private:
  template <class T>
  static void add(void* terms, void* sums, int* count,  // NOLINT(readability-non-const-parameter): MPI's signature
                  MPI_Datatype* /*type*/) {
    const T* const from = static_cast<const T*>(terms);
    T* const to = static_cast<T*>(sums);
    for (int i = 0, end = *count; i < end; ++i) to[i] = static_cast<T>(to[i] + from[i]);
  }

  MPI_Op op_ = MPI_SUM;
};

}  // namespace yoke::detail
