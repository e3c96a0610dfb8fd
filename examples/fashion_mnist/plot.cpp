#include "plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>

namespace fashion {
namespace {

constexpr double width = 800;
constexpr double left = 56;
constexpr double right = 640;
constexpr double panel_height = 190;
constexpr double title_height = 34;
constexpr double axis_height = 22;
// Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000"};

/// Round numbers that span some values, and where they fall on the page.
class axis {
 public:
  axis(double least, double most, double from, double to) : from_(from), to_(to) {
    const double rough = std::max({most - least, std::abs(most) / 100, 1e-9}) / 5;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    for (const double multiple : {10, 5, 2, 1}) step_ = multiple * power >= rough ? multiple * power : step_;
    first_ = std::floor(least / step_);
    steps_ = std::max(std::ceil(most / step_) - first_, 1.0);
  }

  [[nodiscard]] double operator()(double value) const {
    return std::round(10 * (from_ + (to_ - from_) * (value / step_ - first_) / steps_)) / 10;
  }

  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> all;
    for (int i = 0; i <= steps_; ++i) all.push_back((first_ + i) * step_);
    return all;
  }

 private:
  double from_;
  double to_;
  double step_ = 1;
  double first_ = 0;
  double steps_ = 1;
};

std::string escaped(const std::string& text) {
  std::string safe;
  for (const char each : text)
    safe += each == '<' || each == '&' ? "&#" + std::to_string(each) + ';' : std::string{each};
  return safe;
}

template <class Text>
void label(std::ostream& out, double x, double y, const char* style, const Text& text) {
  out << "<text x='" << x << "' y='" << y << "' " << style << ">" << text << "</text>\n";
}

void draw(std::ostream& out, const panel& shown, const axis& x, double top) {
  double least = std::numeric_limits<double>::max();
  double most = 0;
  for (const curve& each : shown.curves) {
    for (const point& at : each.points) {
      least = std::min(least, at.value);
      most = std::max(most, at.value);
    }
  }
  const double bottom = top + panel_height - axis_height;
  const axis y(std::min(least, most), most, bottom, top + title_height);
  label(out, left, top + 22, "font-weight='bold'", escaped(shown.title));
  for (const double tick : y.ticks()) {
    out << "<path d='M" << left << ' ' << y(tick) << 'H' << right << "' stroke='#ddd'/>\n";
    label(out, left - 8, y(tick) + 4, "text-anchor='end'", tick);
  }
  for (const double tick : x.ticks()) label(out, x(tick), bottom + 16, "text-anchor='middle'", tick);

  for (std::size_t i = 0; i < shown.curves.size(); ++i) {
    const std::string colour = colours[i % colours.size()];
    out << "<polyline fill='none' stroke-width='1.5' stroke='" << colour << "' points='";
    for (const point& at : shown.curves[i].points) out << x(at.seconds) << ',' << y(at.value) << ' ';
    out << "'/>\n";
    const double row = top + title_height + 8 + 16 * static_cast<double>(i);
    out << "<path d='M" << right + 12 << ' ' << row - 4 << "h14' stroke-width='3' stroke='" << colour << "'/>\n";
    label(out, right + 32, row, "", escaped(shown.curves[i].name));
  }
}

}  // namespace

void write_plot(std::ostream& out, const std::vector<panel>& panels) {
  double end = 0;
  for (const panel& shown : panels) {
    for (const curve& each : shown.curves) end = each.points.empty() ? end : std::max(end, each.points.back().seconds);
  }
  const axis x(0, end, left, right);
  const double height = panel_height * static_cast<double>(panels.size()) + axis_height;
  out << "<svg xmlns='http://www.w3.org/2000/svg' width='" << width << "' height='" << height
      << "' font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n";
  for (std::size_t i = 0; i < panels.size(); ++i) draw(out, panels[i], x, panel_height * static_cast<double>(i));
  label(out, (left + right) / 2, height - 8, "text-anchor='middle'", "seconds of training");
  out << "</svg>\n";
}

}  // namespace fashion
