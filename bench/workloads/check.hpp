#pragma once

#include <algorithm>
#include <cstddef>
#include <iomanip>
#include <limits>
#include <sstream>
#include <string_view>
#include <vector>

#include "output.hpp"

namespace yoke::bench {

/// Throws wrong_result unless every value is the same. A NaN equals nothing.
template <class T>
void require_equal(std::string_view what, const std::vector<T>& computed, const std::vector<T>& serial) {
  const auto [ours, theirs] = std::ranges::mismatch(computed, serial);
  if (ours == computed.end() && theirs == serial.end()) return;

  std::ostringstream text;
  text << std::setprecision(std::numeric_limits<T>::max_digits10) << what << " differs from the serial version: ";
  if (computed.size() != serial.size()) {
    text << computed.size() << " values, not " << serial.size();
  } else {
    text << "value " << ours - computed.begin() << " is " << *ours << ", not " << *theirs;
  }
  throw wrong_result(text.str());
}

}  // namespace yoke::bench
