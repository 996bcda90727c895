#include "common/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <system_error>

#include "common/base/background_thread.hpp"
#include "common/base/never_destroyed.hpp"
#include "common/base/text.hpp"

namespace weft::detail::log {
namespace {

std::atomic<Level> fallback{Level::info};

std::optional<Level> level_from_environment() {
  constexpr std::array<std::string_view, 5> names{"debug", "info", "warning", "error", "off"};
  const char* text = std::getenv("WEFT_LOG_LEVEL");
  for (std::size_t i = 0; text != nullptr && i < names.size(); ++i) {
    if (names[i] == text) return static_cast<Level>(i);
  }
  return std::nullopt;
}

// Our own logger, outside spdlog's registry, which belongs to the user's program.
struct Logger : spdlog::logger {
  Logger() : logger{"weft", std::make_shared<spdlog::sinks::stderr_sink_mt>()} {
    set_pattern("%Y-%m-%d %H:%M:%S.%e weft[%P] %l: %v");
    set_level(spdlog::level::debug);
  }
};

/// Writes records on a thread of its own, so that a log on a hung file system stops no event loop. A caller waits for
/// its record, which keeps it from being lost at an exit, unless the log has stalled.
class Writer {
 public:
  void write(spdlog::level::level_enum level, const std::string& line) {
    if (::getpid() != process_) return write_now(level, line);  // A forked child has no such thread.
    if (queued_bytes_ > max_queued_bytes) {
      ++dropped_;
      return;
    }
    queued_bytes_ += line.size();
    try {
      thread_.post([this, level, line, time = spdlog::log_clock::now()] { write_queued(level, line, time); });
    } catch (const std::system_error&) {
      queued_bytes_ -= line.size();
      return write_now(level, line);  // The record may well be about the limit on threads.
    }
    if (!is_stalled_ && !thread_.wait(patience)) is_stalled_ = true;
  }

 private:
  static constexpr std::size_t max_queued_bytes = std::size_t{16} << 20;
  static constexpr Duration patience = std::chrono::seconds{1};

  static void write_now(spdlog::level::level_enum level, const std::string& line,
                        spdlog::log_clock::time_point time = spdlog::log_clock::now()) {
    never_destroyed<Logger>().log(time, {}, level, spdlog::string_view_t{line.data(), line.size()});
  }

  void write_queued(spdlog::level::level_enum level, const std::string& line, spdlog::log_clock::time_point time) {
    write_now(level, line, time);
    if (queued_bytes_.fetch_sub(line.size()) != line.size()) return;
    is_stalled_ = false;
    if (const std::size_t dropped = dropped_.exchange(0); dropped != 0)
      write_now(spdlog::level::warn,
                fmt::format("{} records were dropped while the log could not be written", dropped));
  }

  const pid_t process_ = ::getpid();
  BackgroundThread thread_{"weft-log"};
  std::atomic<std::size_t> queued_bytes_{0};
  std::atomic<std::size_t> dropped_{0};
  std::atomic<bool> is_stalled_{false};
};

}  // namespace

void set_default_level(Level level) { fallback = level; }

Level default_level() { return fallback; }

bool enabled(Level level) {
  static const std::optional<Level> chosen = level_from_environment();
  return level >= chosen.value_or(default_level());
}

void write(Level level, std::string_view text) {
  if (!enabled(level)) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  never_destroyed<Writer>().write(levels.at(static_cast<std::size_t>(level)), printable(text, "\n    "));
}

}  // namespace weft::detail::log
