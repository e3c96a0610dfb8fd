#pragma once

#include <yoke/yoke.hpp>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <fstream>
#include <stdexcept>
#include <string>

#include "vec3.hpp"

/// Writes the mean of each pixel's samples as a binary PPM, with a gamma of 2.2.
inline void write_ppm(const std::string& file, const yoke::buffer<vec3>& sums, std::size_t samples) {
  std::ofstream out(file, std::ios::binary);
  out << "P6\n" << sums.columns() << ' ' << sums.rows() << "\n255\n";
  for (const vec3& pixel : sums.read()) {
    for (const float sum : {pixel.x, pixel.y, pixel.z}) {
      const float mean = std::min(sum / static_cast<float>(samples), 1.0F);
      out.put(static_cast<char>(std::lround(255 * std::pow(mean, 1 / 2.2F))));
    }
  }
  if (!out.flush()) throw std::runtime_error(file + ": cannot be written");
}
