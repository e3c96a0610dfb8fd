#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace yoke::bench {

/// A graph whose tasks do nothing, which leaves only the scheduler to be timed.
class empty_graph {
 public:
  /// For each task, the earlier ones that it waits for.
  using dependencies = std::vector<std::vector<std::size_t>>;

  static dependencies chain(std::size_t tasks);
  static dependencies independent(std::size_t tasks);
  /// A square in which each task waits for the one above it and the one to its left.
  static dependencies wavefront(std::size_t side);

  explicit empty_graph(dependencies after);

  [[nodiscard]] std::size_t size() const { return after_.size(); }
  [[nodiscard]] const std::vector<std::size_t>& after(std::size_t id) const { return after_[id]; }

  /// The body. It tests one flag, so that the very graph that was timed can be checked.
  void run_task(std::size_t id) {
    if (checking_) record(id);
  }

  /// Throws wrong_result unless `run` runs each task once, and after those that it waits for.
  void check(const std::string& scheduler, const std::function<void()>& run);

 private:
  void record(std::size_t id);

  dependencies after_;
  bool checking_ = false;
  std::vector<std::atomic<std::size_t>> runs_;
  std::atomic<bool> out_of_order_ = false;
};

}  // namespace yoke::bench
