#pragma once

#include <doctest/doctest.h>
#include <mpi.h>

#include <yoke/mpi.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

// Every rank runs every test. They use CHECK, since a rank that left a test early would leave the others waiting.
namespace ranks {

inline std::size_t self() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return static_cast<std::size_t>(rank);
}

inline std::size_t count() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return static_cast<std::size_t>(size);
}

inline std::size_t last() { return count() - 1; }

inline std::uint64_t sum(std::uint64_t own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

/// Two devices on each rank, and no two neighbours alike.
inline std::vector<yoke::device> unequal_devices() {
  if (self() % 2 == 0) return {yoke::host_device(1), yoke::emulated_device({.slowdown = 2})};
  return {yoke::emulated_device({.slowdown = 3}), yoke::emulated_device({.slowdown = 1.5})};
}

inline yoke::mpi::executor unequal() { return yoke::mpi::executor(MPI_COMM_WORLD, {unequal_devices()}); }

/// With borders that no timing moves.
inline yoke::mpi::executor even() {
  return yoke::mpi::executor(MPI_COMM_WORLD, {unequal_devices(), std::vector<double>(count(), 1.0)});
}

inline yoke::executor alone() { return yoke::executor({yoke::host_device(1)}); }

inline yoke::detail::mpi_ranks& internals(const yoke::executor& executor) {
  return static_cast<yoke::detail::mpi_ranks&>(*yoke::detail::ranks_of(executor));
}

template <class T>
std::vector<T> copy_of(std::span<const T> values) {
  return {values.begin(), values.end()};
}

/// What the call throws, which must be a rank_error.
template <class Call>
std::string failure_of(Call call) {
  try {
    call();
  } catch (const yoke::mpi::rank_error& thrown) {
    return thrown.what();
  }
  return "nothing was thrown";
}

inline std::string named(std::size_t rank) { return "rank " + std::to_string(rank) + ": "; }

struct add_index {
  void operator()(std::size_t i, yoke::view<std::uint64_t> values) const { values[i] += i; }
};

/// Shows that the executor still works.
inline void check_alive(yoke::mpi::executor& executor) {
  const yoke::buffer<std::uint64_t> values(1000);
  yoke::graph graph;
  graph.for_each("add", 1000, yoke::update(values), add_index{});
  executor.run(graph, 2);
  CHECK(executor.gather(values)[999] == 1998);
}

}  // namespace ranks
