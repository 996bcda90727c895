#include "cli/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail::command {
namespace {

void add_flag(CLI::App& parser, const SettingInfo& setting, Flags& flags) {
  const std::string key{setting.name};
  if (setting.kind.empty()) {
    parser.add_flag_callback("--" + key, [&flags, key] { flags[key] = "1"; });
  } else if (setting.kind.ends_with("...")) {
    const auto take = [&flags, key](const std::vector<std::string>& values) { flags[key] = joined(values, "\n"); };
    parser.add_option_function<std::vector<std::string>>("--" + key, take)->allow_extra_args(false);
  } else {
    parser.add_option_function<std::string>("--" + key, [&flags, key](const std::string& text) { flags[key] = text; });
  }
}

}  // namespace

std::optional<Invocation> parse(const Subcommand& subcommand, const std::vector<std::string>& argv) {
  const auto mistake = [&](const std::string& what) {
    return UsageError{fmt::format("{}. See `weft {} --help`.", what, subcommand.name)};
  };
  Flags flags;
  CLI::App parser;
  parser.allow_extras();
  for (const SettingInfo& flag : subcommand.flags) add_flag(parser, flag, flags);
  for (const SettingInfo& setting : subcommand.settings()) add_flag(parser, setting, flags);

  // What follows "--" is another program's, so the parser does not see it.
  const auto dashes = std::find(argv.begin(), argv.end(), "--");
  try {
    parser.parse(std::vector<std::string>{std::make_reverse_iterator(dashes), argv.rend() - 2});
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string text = error.what();
    throw mistake(fmt::format("{} takes one value, and is given once", text.substr(0, text.find(':'))));
  } catch (const CLI::ParseError& error) {
    throw mistake(error.what());
  }

  std::vector<std::string> arguments = parser.remaining();
  for (const std::string& word : arguments) {
    if (word.size() > 1 && word.front() == '-')
      throw mistake(fmt::format("{} has no flag {}", subcommand.name, shortened(word, 80)));
  }
  if (dashes != argv.end()) arguments.insert(arguments.end(), dashes + 1, argv.end());
  if (!arguments.empty() && subcommand.arguments.empty())
    throw mistake(fmt::format("{} takes only flags, and not '{}'", subcommand.name, shortened(arguments.front(), 80)));
  return Invocation{flags, Settings{flags}, arguments, argv};
}

}  // namespace weft::detail::command
