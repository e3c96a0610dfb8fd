#pragma once

#include <cstdint>

namespace yoke::detail {

/// How an accumulation joins its terms. Elsewhere all of them go by the name of sums.
enum class accumulation : std::uint8_t { sum, minimum, maximum, bit_and, bit_or, bit_xor };

}  // namespace yoke::detail
