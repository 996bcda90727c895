#include "cli/run/directives.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "common/base/text.hpp"

namespace weft::detail::cli {
namespace {

constexpr std::string_view wait_word = "wait";

/// Whether `text` starts with the lower-case `word`, in any case, and no letter or digit follows.
bool starts_with_word(std::string_view text, std::string_view word) {
  const auto same_letter = [](unsigned char given, char wanted) { return std::tolower(given) == wanted; };
  return std::ranges::equal(text.substr(0, word.size()), word, same_letter) &&
         (text.size() == word.size() || std::isalnum(static_cast<unsigned char>(text[word.size()])) == 0);
}

/// The flags that a `#weft` line takes, with their dashes.
const std::vector<std::string>& directive_flags() {
  static const std::vector<std::string> flags = [] {
    std::vector<std::string> names;
    for (const launch::SettingSpec* setting : launch::settings_of(launch::run_directive))
      names.push_back(fmt::format("--{}", setting->name));
    return names;
  }();
  return flags;
}

// Takes the text between a flag's name and the next flag, which may have an equals sign and quotes as in a shell.
std::string_view bare_value(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('=')) text = trimmed(text.substr(1));
  const bool is_quoted = text.size() > 1 && text.front() == text.back() && (text.back() == '"' || text.back() == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

bool starts_like_directive(std::string_view line) { return starts_with_word(line, launch::run_directive); }

bool is_spaced_wait(std::string_view line) {
  if (!line.starts_with('#')) return false;
  const std::string closed_up = "#" + std::string{trimmed(line.substr(1))};
  const std::optional<Directive> directive = as_directive(closed_up);
  return directive && directive->waits;
}

std::optional<Directive> as_directive(std::string_view line) {
  if (!starts_like_directive(line)) return std::nullopt;
  std::string_view rest = trimmed(line.substr(launch::run_directive.size()));
  if (rest.empty() || rest.starts_with("--")) return Directive{.flags = rest};
  if (!starts_with_word(rest, wait_word)) return std::nullopt;
  rest = trimmed(rest.substr(wait_word.size()));
  return Directive{.waits = true, .flags = rest.starts_with("--") ? std::optional{rest} : std::nullopt};
}

launch::Flags parse_directive_flags(std::string_view text) {
  std::vector<std::pair<std::string, std::string>> given;
  std::istringstream words{std::string{text.substr(0, text.find('#'))}};
  for (std::string word; words >> word;) {
    if (given.empty() || word.starts_with("--")) {
      const std::size_t equals = std::min(word.find('='), word.size());
      given.emplace_back(word.substr(0, equals), word.substr(equals));
    } else {
      given.back().second += " " + word;
    }
  }

  launch::Flags flags;
  for (const auto& [flag, rest] : given) {
    if (std::ranges::count(directive_flags(), flag) == 0) {
      throw launch::UsageError{
          fmt::format("'{}' is not {}, which are what #weft takes. To end a stage, write #weft wait.",
                      shortened(flag, 80), launch::as_alternatives(directive_flags()))};
    }
    const std::string value{bare_value(rest)};
    if (value.empty()) throw launch::UsageError{flag + " has no value. Write it as in #weft --cpus 4."};
    std::string& kept = flags[flag.substr(2)];
    if (flag == "--resources" && !kept.empty())
      kept += "," + value;
    else
      kept = value;
  }
  return flags;
}

LineOptions::LineOptions(const launch::Flags& flags, const ResourceSet& run_resources) {
  const launch::Settings settings{flags, launch::run_directive};
  task.cpus = settings.integer("cpus");
  task.gpus = settings.integer("gpus");
  task.memory = settings.bytes("memory");
  task.retries = settings.integer("retries");
  if (const std::optional<Duration> timeout = settings.duration("timeout"); timeout != Duration{})
    task.timeout = timeout;

  ResourceSet wanted;
  settings.add_resources("resources", wanted);
  for (const auto& [name, units] : wanted.resources) {
    const double amount = static_cast<double>(units) / ResourceSet::resource_unit;
    const auto own = run_resources.resources.find(name);
    if (own == run_resources.resources.end()) {
      task.resources[name] = amount;
    } else if (units <= own->second) {
      held.resources[name] = units;
    } else {
      settings.reject("resources",
                      fmt::format("each command asks for {}={}, but the whole run has only {}. Ask for "
                                  "less, or give `weft run` more in its --resources.",
                                  name, amount, static_cast<double>(own->second) / ResourceSet::resource_unit));
    }
  }

  for (const std::string& flag : directive_flags()) {
    if (const auto value = flags.find(flag.substr(2)); value != flags.end())
      text += fmt::format("{}{} {}", text.empty() ? "" : " ", flag, value->second);
  }
}

}  // namespace weft::detail::cli
