#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "launch/settings.hpp"

namespace weft::detail::command {

/// Values by the flag's name, without its dashes.
using Flags = std::map<std::string, std::string>;

struct Invocation {
  /// Whether the flag was on the command line. Variables do not count.
  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  /// Throws UsageError if none is named.
  std::string scheduler_file() const;  // NOLINT(modernize-use-nodiscard): calling it for the error alone is fine.

  Flags flags;
  Settings settings;
  std::vector<std::string> arguments;
  std::vector<std::string> argv;  ///< The whole command line.
};

struct Example {
  std::string_view purpose;
  std::string_view line;
};

struct Subcommand {
  /// Defining one of these adds a subcommand to `weft`.
  struct Entry {
    explicit Entry(Subcommand subcommand);
  };

  /// Those of its audience that it takes.
  [[nodiscard]] std::vector<SettingInfo> settings() const;

  std::string_view name;
  std::string_view purpose;      ///< One line of `weft --help`.
  std::string_view arguments{};  ///< As its usage shows them, after the flags. Empty if it takes none.
  std::string_view details;      ///< A paragraph of its own help, which explains the arguments.
  std::vector<Example> examples;
  std::vector<SettingInfo> flags{};         ///< Its own. One takes the place of a setting with its name.
  unsigned audience = 0;                    ///< Which of the settings it takes.
  std::vector<std::string_view> without{};  ///< Settings of its audience that mean nothing to it.
  /// Returns the exit status, or throws UsageError or Error.
  int (*run)(const Invocation&);
};

[[nodiscard]] const std::map<std::string_view, Subcommand>& subcommands();

}  // namespace weft::detail::command
