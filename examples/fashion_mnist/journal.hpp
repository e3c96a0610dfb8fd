#pragma once

#include <yoke/device.hpp>
#include <yoke/train/progress.hpp>

#include <unistd.h>

#include <cstddef>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "plot.hpp"

namespace fashion {

/// Shows training as it goes, and keeps it for a plot.
class journal {
 public:
  explicit journal(const std::vector<yoke::device>& devices) {
    for (const yoke::device& each : devices) shares_.curves.push_back({each.name(), {}});
  }

  void note_step(const yoke::train::progress& now) {
    const auto batch = static_cast<double>(now.batch);
    batch_.curves[0].points.push_back({now.seconds, batch});
    noise_.curves[0].points.push_back({now.seconds, now.noise_scale});
    for (std::size_t device = 0; device < shares_.curves.size(); ++device) {
      shares_.curves[device].points.push_back(
          {now.seconds, 100 * static_cast<double>(now.local_batches[device]) / batch});
    }
  }

  /// A terminal's line is redrawn. Elsewhere there is one for each pass.
  void note_accuracy(const yoke::train::progress& now, double passes, double accuracy) {
    accuracy_.curves[0].points.push_back({now.seconds, 100 * accuracy});
    std::ostringstream line;
    line << std::fixed << std::setprecision(1) << "pass " << passes << "  " << now.seconds << " s  accuracy "
         << 100 * accuracy << "%  batch " << now.batch << " =";
    for (std::size_t device = 0; device < now.local_batches.size(); ++device)
      line << (device == 0 ? " " : " + ") << now.local_batches[device] << (now.straggling[device] ? "!" : "");
    if (on_terminal_) std::cout << "\r\033[K";
    if (on_terminal_ || now.position == 0) std::cout << line.str() << (now.position == 0 ? "\n" : "") << std::flush;
  }

  void plot(const std::string& file) const {
    std::ofstream out(file);
    write_plot(out, {accuracy_, batch_, noise_, shares_});
    if (!out.flush()) throw std::runtime_error(file + ": cannot be written");
  }

 private:
  bool on_terminal_ = isatty(STDOUT_FILENO) != 0;
  panel accuracy_{"Test accuracy, %", {{"accuracy", {}}}};
  panel batch_{"Global batch, samples", {{"batch", {}}}};
  panel noise_{"Gradient noise scale, samples", {{"noise scale", {}}}};
  panel shares_{"Share of the batch, %", {}};
};

}  // namespace fashion
