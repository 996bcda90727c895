#include "client/api/progress_display.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "common/base/units.hpp"
#include "common/os/process.hpp"

namespace weft::detail::client {
namespace {

using namespace std::chrono_literals;

constexpr Duration redraw_interval = 100ms;
constexpr Duration first_line_after = 2s;
constexpr Duration max_gap_between_lines = 5min;

std::string in_whole_seconds(Duration span) {
  return format_duration(span < 1s ? span : std::chrono::round<std::chrono::seconds>(span));
}

bool is_complete(const Progress& progress) { return progress.done + progress.cancelled == progress.total; }

/// `whole` times the share that is done.
std::size_t part_of(std::size_t whole, const Progress& progress) {
  return progress.total == 0 ? whole : whole * progress.done / progress.total;
}

std::string describe(const Progress& progress, Duration elapsed) {
  std::string text = fmt::format("{}/{} done ({}%)", progress.done, progress.total, part_of(100, progress));
  if (progress.failed != 0) text += fmt::format(", {} failed", progress.failed);
  if (progress.cancelled != 0) text += fmt::format(", {} cancelled", progress.cancelled);
  const auto ended = static_cast<double>(progress.done - progress.done_before);
  if (is_complete(progress) || ended == 0) return fmt::format("{} after {}", text, in_whole_seconds(elapsed));
  const double rate = ended / to_seconds(elapsed);
  return fmt::format(
      "{}, {:.{}f}/s, {} left", text, rate, rate < 10 ? 2 : 0,
      in_whole_seconds(from_seconds(static_cast<double>(progress.total - progress.done - progress.cancelled) / rate)));
}

// A line that wrapped could not be drawn over, so the bar stays within the terminal's width.
void draw_bar(const Progress& progress, Duration elapsed) {
  winsize window{};
  const std::size_t columns =
      ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1 ? window.ws_col : 80;
  const std::size_t width = std::clamp<std::size_t>(columns, 70, 100) - 60;
  const std::string line =
      fmt::format("[{:<{}}] {}", std::string(part_of(width, progress), '#'), width, describe(progress, elapsed));
  std::fprintf(stderr, "\r%s\033[K%s", line.substr(0, columns - 1).c_str(), is_complete(progress) ? "\n" : "");
}

}  // namespace

ProgressDisplay::ProgressDisplay()
    : terminal_{::isatty(STDERR_FILENO) != 0 && environment_variable("TERM") != "dumb"},
      gap_{terminal_ ? redraw_interval : first_line_after},
      due_{started_ + gap_} {}

void ProgressDisplay::update(const Progress& progress) {
  const Time now = Clock::now();
  if (now < due_ && !is_complete(progress)) return;
  if (terminal_) {
    draw_bar(progress, now - started_);
  } else {
    std::fprintf(stderr, "weft: %s\n", describe(progress, now - started_).c_str());
    gap_ = std::min(2 * gap_, max_gap_between_lines);
  }
  due_ = now + gap_;
}

void ProgressDisplay::print_lines(std::string_view lines) {
  std::fprintf(stderr, "%s%.*s", terminal_ ? "\r\033[K" : "", static_cast<int>(lines.size()), lines.data());
}

}  // namespace weft::detail::client
