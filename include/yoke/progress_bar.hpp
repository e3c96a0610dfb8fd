#pragma once
#include <yoke/detail/util/hide_macros.hpp>

#include <yoke/detail/util/utf8.hpp>
#include <yoke/error.hpp>
#include <yoke/observer.hpp>

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <mutex>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace yoke {

/// Shows a run's epochs on one line of a terminal, once it has lasted half a second. Anywhere else it writes nothing.
/// Of runs that overlap, it shows one at a time.
class progress_bar final : public observer {
 public:
  /// `out` must stay open while runs use the bar.
  explicit progress_bar(std::string_view label = {}, std::FILE* out = stderr)
      : out_(out), label_(detail::printable(label)) {
    if (out == nullptr) throw error("progress_bar needs a file to write to");
    on_terminal_ = ::isatty(::fileno(out)) != 0;
  }

  [[nodiscard]] bool only_watches() const noexcept override { return true; }

  void on_epoch(const run_progress& now) override {
    constexpr double first_after = 0.5;
    constexpr double interval = 0.1;
    if (!on_terminal_ || now.seconds < first_after) return;
    const std::scoped_lock lock(mutex_);
    if (shown_ && (shown_ != now.run || now.seconds < drawn_at_ + interval)) return;
    shown_ = now.run;
    drawn_at_ = now.seconds;
    draw(now, false);
  }

  void on_end(const run_progress& now) noexcept override {
    const std::scoped_lock lock(mutex_);
    if (shown_ != now.run) return;
    shown_.reset();
    try {
      draw(now, true);
    } catch (const std::bad_alloc&) {
      std::fputc('\n', out_);
    }
  }

 private:
  static std::string clock_text(double seconds) {
    const long long whole = std::llround(seconds);
    const auto two_digits = [](long long number) { return (number < 10 ? "0" : "") + std::to_string(number); };
    const std::string minutes =
        whole < 3600 ? std::to_string(whole / 60) : std::to_string(whole / 3600) + ':' + two_digits(whole / 60 % 60);
    return minutes + ':' + two_digits(whole % 60);
  }

  static std::string status(const run_progress& now, bool ended) {
    constexpr std::size_t cells = 20;
    const std::string taken = " epochs in " + clock_text(now.seconds);
    if (now.total_epochs.value_or(0) == 0) return std::to_string(now.epochs) + taken;
    const double part = std::min(1.0, static_cast<double>(now.epochs) / static_cast<double>(*now.total_epochs));
    const auto filled = static_cast<std::size_t>(part * cells);
    const std::string text = '[' + std::string(filled, '#') + std::string(cells - filled, '.') + "] " +
                             std::to_string(now.epochs) + '/' + std::to_string(*now.total_epochs) + taken;
    return ended || part == 0 ? text : text + ", " + clock_text(now.seconds / part - now.seconds) + " left";
  }

  /// A line that wrapped could not be drawn over, so it stops short of the last column.
  [[nodiscard]] std::size_t columns() const {
    constexpr std::size_t usual = 80;
    winsize size{};
    return (::ioctl(::fileno(out_), TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : usual) - 1;
  }

  void draw(const run_progress& now, bool ended) {
    const std::size_t room = columns();
    const std::string numbers = status(now, ended).substr(0, room);
    std::string line;
    // No character is wider than its bytes are many.
    for (std::string_view rest = label_; !rest.empty();) {
      const std::string_view letter = detail::take_character(rest);
      if (line.size() + letter.size() + numbers.size() >= room) break;
      line += letter;
    }
    line.append(line.empty() ? "" : " ").append(numbers);
    const std::size_t before = std::min(room, std::exchange(drawn_bytes_, ended ? 0 : line.size()));
    line.resize(std::max(line.size(), before), ' ');
    std::fprintf(out_, "\r%s%s", line.c_str(), ended ? "\n" : "");
    std::fflush(out_);
  }

  std::FILE* out_;
  bool on_terminal_ = false;
  std::string label_;
  std::mutex mutex_;
  std::optional<std::size_t> shown_;
  double drawn_at_ = 0;
  std::size_t drawn_bytes_ = 0;
};

}  // namespace yoke

#include <yoke/detail/util/restore_macros.hpp>
