#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace yoke::detail {

/// Union-find over the numbers below a count.
class disjoint_sets {
 public:
  explicit disjoint_sets(std::size_t count) : parents_(count), sizes_(count, 1) {
    std::iota(parents_.begin(), parents_.end(), std::size_t{0});
  }

  [[nodiscard]] std::size_t root(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  [[nodiscard]] std::size_t size_of(std::size_t member) { return sizes_[root(member)]; }

  void unite(std::size_t a, std::size_t b) {
    const std::size_t from = root(a);
    const std::size_t into = root(b);
    if (from == into) return;
    parents_[from] = into;
    sizes_[into] += sizes_[from];
  }

 private:
  std::vector<std::size_t> parents_;
  std::vector<std::size_t> sizes_;
};

}  // namespace yoke::detail
