#pragma once

#include <fmt/core.h>

#include <string_view>

/// Logging to standard error. `WEFT_LOG_LEVEL` (debug, info, warning, error, off) overrides the default level.
namespace weft::detail::log {

enum class Level { debug, info, warning, error, off };

/// The level that applies when `WEFT_LOG_LEVEL` is unset. It starts as `info`.
void set_default_level(Level level);
[[nodiscard]] Level default_level();
[[nodiscard]] bool enabled(Level level);

/// Writes one record. Control characters are escaped and further lines indented, so text cannot forge a record.
/// If the log does not take the record within a second, this and later calls go on without waiting for it.
void write(Level level, std::string_view text);

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  if (enabled(Level::debug)) write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace weft::detail::log
