#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::cli {
namespace {

void add_flag(CLI::App& parser, const launch::SettingSpec& setting, launch::Flags& flags) {
  const std::string key{setting.name};
  if (setting.kind == launch::SettingKind::toggle) {
    parser.add_flag_callback("--" + key, [&flags, key] { flags[key] = "1"; });
  } else if (setting.kind == launch::SettingKind::list) {
    const auto take = [&flags, key](const std::vector<std::string>& values) { flags[key] = joined(values, "\n"); };
    parser.add_option_function<std::vector<std::string>>("--" + key, take)->allow_extra_args(false);
  } else {
    parser.add_option_function<std::string>("--" + key, [&flags, key](const std::string& text) { flags[key] = text; });
  }
}

using Words = std::vector<std::string>;

launch::UsageError usage_error(const Subcommand& subcommand, const std::string& what) {
  return launch::UsageError{fmt::format("{}. See `weft {} --help`.", what, subcommand.name)};
}

/// Splits at each ":" that is neither the value of a flag nor comes after the first argument.
std::vector<Words> split_components(const Subcommand& subcommand, const Words& words) {
  const std::vector<const launch::SettingSpec*> settings = launch::settings_of(subcommand.name);
  // An unknown flag is taken to have a value too, so that the error is about that flag.
  const auto takes_value = [&](const std::string& word) {
    const auto is_this_toggle = [&](const launch::SettingSpec* setting) {
      return setting->kind == launch::SettingKind::toggle && word == fmt::format("--{}", setting->name);
    };
    return word.starts_with("--") && word != "--help" && word.find('=') == std::string::npos &&
           std::ranges::none_of(settings, is_this_toggle);
  };
  std::vector<Words> components(1);
  bool is_value = false;
  bool splits = subcommand.takes_components;
  for (const std::string& word : words) {
    if (splits && !is_value && word == ":") {
      components.emplace_back();
      continue;
    }
    components.back().push_back(word);
    splits = splits && (is_value || word.starts_with('-'));
    is_value = !is_value && takes_value(word);
  }
  return components;
}

/// Appends the words that are not flags to `arguments`. Returns nothing if the words ask for help.
std::optional<launch::Flags> parse_flags(const Subcommand& subcommand, const Words& words, Words& arguments) {
  launch::Flags flags;
  CLI::App parser;
  parser.allow_extras();
  for (const launch::SettingSpec* setting : launch::settings_of(subcommand.name)) add_flag(parser, *setting, flags);
  try {
    parser.parse(Words{words.rbegin(), words.rend()});
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string text = error.what();
    throw usage_error(subcommand, fmt::format("{} takes one value, and is given once", text.substr(0, text.find(':'))));
  } catch (const CLI::ParseError& error) {
    throw usage_error(subcommand, error.what());
  }
  for (const std::string& word : parser.remaining()) {
    if (word.size() > 1 && word.front() == '-')
      throw usage_error(subcommand, fmt::format("{} has no flag {}", subcommand.name, shortened(word, 80)));
    arguments.push_back(word);
  }
  return flags;
}

}  // namespace

std::optional<Invocation> parse(const Subcommand& subcommand, const std::vector<std::string>& argv) {
  // The words after "--" belong to another program, so the parser does not see them.
  const auto dashes = std::find(argv.begin() + 2, argv.end(), "--");
  Words arguments;
  std::vector<launch::Flags> components;
  for (const Words& words : split_components(subcommand, {argv.begin() + 2, dashes})) {
    std::optional<launch::Flags> flags = parse_flags(subcommand, words, arguments);
    if (!flags) return std::nullopt;
    components.push_back(std::move(*flags));
  }
  if (components.size() > 1 && std::ranges::any_of(components, &launch::Flags::empty))
    throw usage_error(subcommand, "a ':' needs flags on both sides");

  if (dashes != argv.end()) arguments.insert(arguments.end(), dashes + 1, argv.end());
  if (!arguments.empty() && subcommand.arguments.empty()) {
    throw usage_error(subcommand, fmt::format("{} takes only flags, and not '{}'", subcommand.name,
                                              shortened(arguments.front(), 80)));
  }
  const launch::Flags& first = components.front();
  return Invocation{
      first, launch::Settings{first, subcommand.name}, arguments, argv, {components.begin() + 1, components.end()}};
}

}  // namespace weft::detail::cli
