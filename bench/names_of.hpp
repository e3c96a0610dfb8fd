#pragma once

#include <string>
#include <vector>

namespace yoke::bench {

/// For an option that chooses among a table's rows.
template <class Row>
std::vector<std::string> names_of(const std::vector<Row>& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const Row& each : rows) names.emplace_back(each.name);
  return names;
}

}  // namespace yoke::bench
