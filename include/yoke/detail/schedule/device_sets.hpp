#pragma once

#include <cstddef>
#include <map>
#include <vector>

namespace yoke::detail {

/// For each task, some of the devices. Most tasks have the same, so each distinct set is kept once.
class device_sets {
 public:
  explicit device_sets(std::size_t tasks) : numbers_(tasks) {}

  void set(std::size_t task, const std::vector<bool>& devices) {
    const auto [known, is_new] = known_.try_emplace(devices, sets_.size());
    if (is_new) sets_.push_back(devices);
    numbers_[task] = known->second;
  }

  [[nodiscard]] const std::vector<bool>& operator[](std::size_t task) const { return sets_[numbers_[task]]; }
  /// Equal for equal sets.
  [[nodiscard]] std::size_t number_of(std::size_t task) const { return numbers_[task]; }

 private:
  std::vector<std::size_t> numbers_;
  std::vector<std::vector<bool>> sets_;
  std::map<std::vector<bool>, std::size_t> known_;
};

}  // namespace yoke::detail
