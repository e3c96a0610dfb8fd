#pragma once

#include <yoke/config.hpp>
#include <yoke/view.hpp>

#include <cstddef>
#include <cstdint>

namespace yoke::bench::mandelbrot {

inline constexpr std::uint32_t most_steps = 256;

/// From 1 to most_steps. The picture is off centre, so the costly rows lie in its second half.
YOKE_HD inline std::uint32_t escape_time(std::size_t row, std::size_t column, std::size_t side) {
  const float pitch = 3 / static_cast<float>(side);
  const float real = static_cast<float>(column) * pitch - 2.25F;
  const float imaginary = static_cast<float>(row) * pitch - 2;
  float x = 0;
  float y = 0;
  std::uint32_t steps = 0;
  for (; steps < most_steps && x * x + y * y <= 4; ++steps) {
    const float next_x = x * x - y * y + real;
    y = 2 * x * y + imaginary;
    x = next_x;
  }
  return steps;
}

struct shade {
  YOKE_HD void operator()(std::size_t row, std::size_t column, view<std::uint32_t> picture) const {
    picture(row, column) = escape_time(row, column, picture.columns());
  }
};

/// The same as shade, as a plain loop over some rows.
inline void shade_rows(std::size_t begin, std::size_t end, std::uint32_t* picture, std::size_t side) {
  for (std::size_t row = begin; row < end; ++row) {
    for (std::size_t column = 0; column < side; ++column) picture[row * side + column] = escape_time(row, column, side);
  }
}

}  // namespace yoke::bench::mandelbrot
