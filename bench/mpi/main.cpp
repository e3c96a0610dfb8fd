// mpirun -n 3 yoke-bench-mpi [--json]: how well unequal ranks are balanced, and what an epoch costs.

#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <string_view>

#include "mpi/paced_ranks.hpp"

namespace yoke::bench {
namespace {

constexpr std::size_t phase_epochs = 30;
constexpr std::size_t settling_epochs = 10;

/// The mean of the times after settling, and the last shares beside the ideal ones.
json run_phase(paced_ranks& loop) {
  double inverse = 0;
  json result{{"efficiency", 0}, {"epochs_to_0.9", nullptr}};
  for (std::size_t epoch = 1; epoch <= phase_epochs; ++epoch) {
    const paced_ranks::epoch last = loop.run_epoch();
    if (epoch > settling_epochs) inverse += 1 / last.efficiency;
    if (last.efficiency >= 0.9 && result["epochs_to_0.9"].is_null()) result["epochs_to_0.9"] = epoch;
    result["shares"] = last.shares;
  }
  result["efficiency"] = static_cast<double>(phase_epochs - settling_epochs) / inverse;
  for (std::size_t rank = 0; rank < paced_ranks::world_size(); ++rank)
    result["ideal_shares"].push_back(loop.ideal_share(rank));
  return result;
}

/// What one rank spends on the directory for a sweep with halos. No message is sent, so it needs no such ranks.
double planning_microseconds(std::size_t ranks) {
  constexpr std::size_t rows_each = 1000;
  constexpr int sweeps = 50;
  const detail::mapping halo{detail::mapping::rule::halo, 1, {}};
  detail::row_directory directory(ranks / 2, ranks);
  std::size_t messages = 0;
  const auto sweep = [&] {
    for (std::size_t rank = 0; rank < ranks; ++rank) {
      const range share{rank * rows_each, (rank + 1) * rows_each};
      directory.bring(halo(share, ranks * rows_each), rank, [&](auto&&...) { ++messages; });
      directory.bring(share, rank, [&](auto&&...) { ++messages; });
    }
    for (std::size_t rank = 0; rank < ranks; ++rank)
      directory.written({rank * rows_each, (rank + 1) * rows_each}, rank);
  };
  sweep();
  const auto started = std::chrono::steady_clock::now();
  for (int i = 0; i < sweeps; ++i) sweep();
  if (messages != 4 * sweeps) throw wrong_result("a sweep should send two halos and receive two");
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - started).count() / sweeps;
}

json measure() {
  json figures{{"kind", "CPU, timed sleeps"}, {"ranks", paced_ranks::world_size()}};
  paced_ranks even(true);
  figures["even"] = run_phase(even);
  paced_ranks balanced(false);
  figures["balanced"] = run_phase(balanced);
  balanced.slow_down(0, 4);
  figures["slowed"] = run_phase(balanced);
  balanced.slow_down(0, 0.25);
  figures["recovered"] = run_phase(balanced);
  return figures;
}

void print(const json& figures) {
  const auto percents = [](const json& shares) {
    std::string text;
    for (const double share : shares) text.append(text.empty() ? "" : " ").append(fixed(100 * share, 1));
    return text;
  };
  std::cout
      << "Ranks at 4:2:1, each with two devices at 2:1 (CPU, timed sleeps). Rank 0 slows to a quarter and recovers.\n";
  table phases({"phase", "of ideal", "epochs to 0.9", "shares %", "ideal shares %"});
  for (const char* name : {"even", "balanced", "slowed", "recovered"}) {
    const json& phase = figures[name];
    const json& settled = phase["epochs_to_0.9"];
    phases.add_row({name, fixed(phase["efficiency"], 3), settled.is_null() ? "never" : settled.dump(),
                    percents(phase["shares"]), percents(phase["ideal_shares"])});
  }
  std::cout << phases << "Planning one sweep takes a rank";
  for (const auto& [ranks, microseconds] : figures["planning_microseconds"].items())
    std::cout << (ranks == "16" ? " " : ", ") << fixed(microseconds, 1) << " us among " << ranks;
  std::cout << " (CPU)\n";
}

int run(std::span<char*> arguments, int rank) {
  const bool as_json = arguments.size() == 1 && std::string_view(arguments[0]) == "--json";
  if (!as_json && !arguments.empty()) {
    if (rank == 0) std::cerr << "usage: mpirun -n 3 yoke-bench-mpi [--json]\n";
    return 2;
  }
  json figures = measure();
  if (rank != 0) return 0;
  for (const std::size_t ranks : {16U, 256U, 4096U})
    figures["planning_microseconds"][std::to_string(ranks)] = planning_microseconds(ranks);
  as_json ? print_json(figures) : print(figures);
  return 0;
}

}  // namespace
}  // namespace yoke::bench

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    const int status = yoke::bench::run({arguments + 1, arguments + count}, rank);
    MPI_Finalize();
    return status;
  } catch (const std::exception& failure) {
    std::cerr << "yoke-bench-mpi: " << failure.what() << '\n';
    return 1;
  }
}
