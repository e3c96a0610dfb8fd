#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace fashion {

struct point {
  double seconds = 0;
  double value = 0;
};

struct curve {
  std::string name;
  std::vector<point> points;
};

struct panel {
  std::string title;
  std::vector<curve> curves;
};

/// As SVG: one panel under another, over the same times.
void write_plot(std::ostream& out, const std::vector<panel>& panels);

}  // namespace fashion
