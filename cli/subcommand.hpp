#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "launch/config/settings.hpp"

namespace weft::detail::cli {

/// The parsed command line of one subcommand.
struct Invocation {
  /// Whether the flag was on the command line. Variables do not count.
  [[nodiscard]] bool has(const std::string& flag) const { return flags.contains(flag); }
  /// Throws UsageError if no scheduler file is given.
  std::string scheduler_file() const;  // NOLINT(modernize-use-nodiscard): calling it for the error alone is fine.

  launch::Flags flags;
  launch::Settings settings;
  /// The words that are not flags, including all those after "--".
  std::vector<std::string> arguments;
  std::vector<std::string> argv;  ///< The whole command line.
  /// For a subcommand with `takes_components`: the flags after each ":".
  std::vector<launch::Flags> later_components{};
};

/// A command line in a help text.
struct Example {
  std::string_view purpose;
  std::string_view line;
};

/// A subcommand of `weft`. Its flags are the rows of launch/config/setting_table.cpp that name it.
struct Subcommand {
  /// Defining a static Registration adds a subcommand to `weft`.
  struct Registration {
    explicit Registration(Subcommand subcommand);
  };

  std::string_view name;
  std::string_view purpose;      ///< One line of `weft --help`.
  std::string_view arguments{};  ///< The arguments in the usage line. Empty if the subcommand takes none.
  std::string_view details;      ///< A paragraph of the subcommand's help, which explains the arguments.
  std::vector<Example> examples;
  /// Returns the exit status, or throws UsageError or Error.
  int (*run)(const Invocation&);
  bool takes_components = false;  ///< Whether a lone ":" parts several groups of flags, as in srun.
};

[[nodiscard]] const std::map<std::string_view, Subcommand>& subcommands();

}  // namespace weft::detail::cli
