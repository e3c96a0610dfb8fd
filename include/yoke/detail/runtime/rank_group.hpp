#pragma once

#include <yoke/detail/device/device_descriptor.hpp>
#include <yoke/report.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace yoke::detail {

class shared_storage;
struct graph_state;
struct run_request;

/// The ranks over which an executor spreads its runs. Every rank must make the same calls, in the same order.
class rank_group {
 public:
  rank_group() = default;
  rank_group(const rank_group&) = delete;
  rank_group& operator=(const rank_group&) = delete;
  virtual ~rank_group() = default;

  /// For a run's request, on the thread that asks for the run.
  virtual std::shared_ptr<void> take_ticket() = 0;

  virtual report run(graph_state& graph, const run_request& request) = 0;

  /// Those of rank 0, then those of rank 1, and so on.
  [[nodiscard]] virtual const std::vector<device_info>& devices() const = 0;

  /// Gives every rank all the rows.
  virtual void all_gather(shared_storage& buffer) = 0;

  /// Calls `step` on every rank. If it throws on any, or they return different words, it throws on all.
  virtual void agree(const std::function<std::string()>& step) = 0;

  /// Replaces the bytes with rank 0's.
  virtual void follow_rank_zero(std::span<std::byte> bytes) = 0;
};

}  // namespace yoke::detail
