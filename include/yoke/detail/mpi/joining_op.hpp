#pragma once

#include <yoke/detail/graph/task.hpp>
#include <yoke/detail/mpi/communicator.hpp>

#include <algorithm>
#include <array>
#include <cstddef>

namespace yoke::detail {

/// The type and the operation by which MPI joins an accumulation's terms as the devices do. Its own serve only for sums
/// of 32 and 64 bits: Open MPI's saturate below that on CPUs with AVX, and its minima treat NaNs otherwise.
class joining_op {
 public:
  explicit joining_op(const access& sums) : drain_(sums.drain), element_bytes_(sums.buffer->element_bytes()) {
    if (sums.joins == accumulation::sum && (element_bytes_ == sizeof(float) || element_bytes_ == sizeof(double))) {
      const bool is_short = element_bytes_ == sizeof(float);
      type_ = is_short ? MPI_UINT32_T : MPI_UINT64_T;  // Signed and unsigned integers add alike.
      if (sums.sums_are_real) type_ = is_short ? MPI_FLOAT : MPI_DOUBLE;
      return;
    }
    check_mpi(MPI_Type_contiguous(static_cast<int>(element_bytes_), MPI_BYTE, &type_));
    check_mpi(MPI_Type_commit(&type_));
    check_mpi(MPI_Type_set_attr(type_, attribute(), this));
    check_mpi(MPI_Op_create(join, 1, &op_));
  }
  joining_op(const joining_op&) = delete;
  joining_op& operator=(const joining_op&) = delete;
  ~joining_op() {
    if (op_ == MPI_SUM) return;
    MPI_Op_free(&op_);
    MPI_Type_free(&type_);
  }

  [[nodiscard]] MPI_Datatype type() const { return type_; }
  [[nodiscard]] MPI_Op op() const { return op_; }

 private:
  /// By which a type leads to its joining_op, since MPI passes an operation nothing else.
  static int attribute() {
    static const int key = [] {
      int made = 0;
      check_mpi(MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &made, nullptr));
      return made;
    }();
    return key;
  }

  /// Through aligned copies, since a drain also clears its terms.
  static void join(void* terms, void* sums, int* count,  // NOLINT(readability-non-const-parameter): MPI's signature
                   MPI_Datatype* type) {
    constexpr std::size_t piece = 4096;
    joining_op* own = nullptr;
    int is_found = 0;
    MPI_Type_get_attr(*type, attribute(), static_cast<void*>(&own), &is_found);
    alignas(allocation_alignment) std::array<std::byte, 2 * piece> both{};
    const std::size_t bytes = static_cast<std::size_t>(*count) * own->element_bytes_;
    for (std::size_t first = 0; first < bytes; first += piece) {
      const std::size_t length = std::min(piece, bytes - first);
      std::copy_n(static_cast<std::byte*>(sums) + first, length, both.data());
      std::copy_n(static_cast<std::byte*>(terms) + first, length, both.data() + piece);
      own->drain_(both.data(), both.data() + piece, length);
      std::copy_n(both.data(), length, static_cast<std::byte*>(sums) + first);
    }
  }

  drain_function drain_;
  std::size_t element_bytes_;
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
  MPI_Op op_ = MPI_SUM;
};

}  // namespace yoke::detail
