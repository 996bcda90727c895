// CLI11's own help is not used: old releases wrap no line, and new ones wrap the examples too.

#include "cli/help.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"

namespace weft::detail::cli {
namespace {

constexpr std::size_t screen_width = 80;
constexpr std::size_t command_column = 14;
constexpr std::size_t flag_column = 30;

/// Formats the label and then the text, which starts at `column` and is wrapped to the screen's width.
std::string row(std::string label, std::size_t column, std::string_view text) {
  std::string lines;
  std::string line = std::move(label);
  if (!line.empty() && line.size() + 2 > column) lines = std::exchange(line, {}) + "\n";
  line.resize(column, ' ');
  for (const std::string& word : split(text, ' ')) {
    if (line.size() > column && line.size() + word.size() >= screen_width)
      lines += std::exchange(line, std::string(column, ' ')) + "\n";
    line += line.size() > column ? " " + word : word;
  }
  return lines + line + "\n";
}

std::string paragraph(std::string_view text) { return "\n" + row({}, 0, text); }

std::string flag_row(const launch::SettingSpec& setting) {
  const std::string_view value = setting.value_name();
  return row(fmt::format("  --{}{}{}", setting.name, value.empty() ? "" : " ", value), flag_column,
             setting.description());
}

std::string example_rows(const std::vector<Example>& examples) {
  std::string rows = "\nExamples:\n";
  for (const Example& example : examples) rows += fmt::format("  # {}\n  {}\n", example.purpose, example.line);
  return rows;
}

}  // namespace

std::string overview() {
  std::string text =
      "weft runs dynamic task graphs on Slurm clusters.\n\n"
      "Usage: weft COMMAND [FLAG...]\n"
      "       weft COMMAND --help\n"
      "       weft --version\n\n"
      "Commands:\n";
  for (const auto& [name, subcommand] : subcommands())
    text += row(fmt::format("  {}", name), command_column, subcommand.purpose);
  text += paragraph("The exit status is 0 when done, 1 on failure and 2 for wrong usage.");
  return text + example_rows({{"Run a program, with up to ten jobs of workers", "weft slurm --adapt 0:10 -- ./app"},
                              {"Run a file of shell commands on this machine", "weft run commands.txt"}});
}

std::string help_for(const Subcommand& subcommand) {
  std::string text = fmt::format("{}.\n\nUsage: weft {} [FLAG...]{}{}\n", subcommand.purpose, subcommand.name,
                                 subcommand.arguments.empty() ? "" : " ", subcommand.arguments);
  text += paragraph(subcommand.details);

  const std::vector<const launch::SettingSpec*> settings = launch::settings_of(subcommand.name);
  std::string command_rows;
  std::string cluster_rows;
  for (const launch::SettingSpec* setting : settings)
    (setting->scope == launch::SettingScope::cluster ? cluster_rows : command_rows) += flag_row(*setting);
  if (!command_rows.empty()) text += "\nFlags:\n" + command_rows;
  if (!cluster_rows.empty())
    text += "\nSettings, each also a variable (--scheduler-file is WEFT_SCHEDULER_FILE):\n" + cluster_rows;
  const auto takes = [&](std::string_view value_name) {
    return std::ranges::count(settings, value_name, &launch::SettingSpec::value_name) != 0;
  };
  if (takes("DURATION") || takes("BYTES")) text += "\n";
  if (takes("DURATION")) text += "DURATION is such as 30s, 1h30m or 2:00:00. A bare number is minutes.\n";
  if (takes("BYTES")) text += "BYTES is such as 500MB or 4GiB. GB is 10^9 bytes; GiB and G are 2^30.\n";
  return text + example_rows(subcommand.examples);
}

}  // namespace weft::detail::cli
