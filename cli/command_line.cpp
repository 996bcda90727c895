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

}  // namespace

std::optional<Invocation> parse(const Subcommand& subcommand, const std::vector<std::string>& argv) {
  const auto usage_error = [&](const std::string& what) {
    return launch::UsageError{fmt::format("{}. See `weft {} --help`.", what, subcommand.name)};
  };
  launch::Flags flags;
  CLI::App parser;
  parser.allow_extras();
  for (const launch::SettingSpec* setting : launch::settings_of(subcommand.name)) add_flag(parser, *setting, flags);

  // The words after "--" belong to another program, so the parser does not see them.
  const auto dashes = std::find(argv.begin(), argv.end(), "--");
  try {
    parser.parse(std::vector<std::string>{std::make_reverse_iterator(dashes), argv.rend() - 2});
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string text = error.what();
    throw usage_error(fmt::format("{} takes one value, and is given once", text.substr(0, text.find(':'))));
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what());
  }

  std::vector<std::string> arguments = parser.remaining();
  for (const std::string& word : arguments) {
    if (word.size() > 1 && word.front() == '-')
      throw usage_error(fmt::format("{} has no flag {}", subcommand.name, shortened(word, 80)));
  }
  if (dashes != argv.end()) arguments.insert(arguments.end(), dashes + 1, argv.end());
  if (!arguments.empty() && subcommand.arguments.empty())
    throw usage_error(
        fmt::format("{} takes only flags, and not '{}'", subcommand.name, shortened(arguments.front(), 80)));
  return Invocation{flags, launch::Settings{flags, subcommand.name}, arguments, argv};
}

}  // namespace weft::detail::cli
