#include "common/base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>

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

// Our own logger, outside spdlog's registry, which belongs to the user's program. It is never destroyed, since
// threads may log while the process exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("weft", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e weft[%P] %l: %v");
    made->set_level(spdlog::level::debug);
    return made;
  }();
  return *instance;
}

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
  const std::string line = printable(text, "\n    ");
  logger().log(levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t{line.data(), line.size()});
}

}  // namespace weft::detail::log
