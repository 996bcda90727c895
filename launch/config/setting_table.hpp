#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/options.hpp>

/// The definition of every setting. Flags, environment variables, `Options` fields, help texts, defaults and validation
/// all come from the one table in setting_table.cpp.
namespace weft::detail::launch {

/// The syntax of a setting's value. Each kind has a getter in `Settings`.
enum class SettingKind {
  text,
  name,           ///< Text without control characters. `Limits::max` is its length in bytes.
  choice,         ///< One of the words in `SettingSpec::placeholder`, which "|" separates.
  list,           ///< The flag may be repeated. In the variable, each line is one value.
  toggle,         ///< A flag without a value.
  integer,        ///< A whole number within `Limits`, or "auto" for the default.
  integer_range,  ///< "MIN:MAX", both within `Limits`.
  bytes,          ///< A size with an optional unit, or "auto" for the default.
  duration,       ///< "off" means zero.
  timeout,        ///< A duration for which "off" and zero mean no limit. `Limits::min` is in milliseconds.
  ports,          ///< A port, or a range of ports.
  resources,      ///< "NAME=AMOUNT,...".
};

enum class SettingScope {
  cluster,    ///< Configures the cluster. It has a WEFT_ variable, and help lists it under "Settings".
  command,    ///< Belongs to the commands that take it. It has a WEFT_ variable, and help lists it under "Flags".
  flag_only,  ///< Like `command`, but without a variable.
};

/// Stands among `SettingSpec::commands` for the `#weft` lines in a file of shell commands.
inline constexpr std::string_view run_directive = "#weft";

/// One row of the table.
struct SettingSpec {
  struct Limits {
    int min = 0;
    int max = 0;
    std::string_view consequence{};  ///< For a timeout: what would happen below `min`.
  };

  std::string_view name;  ///< The flag without its dashes. Rows share a name only if no command takes both.
  SettingKind kind = SettingKind::text;
  std::string_view placeholder{};  ///< Stands for the value in help. Empty: the usual word for the kind.
  SettingScope scope = SettingScope::cluster;
  std::string_view commands;  ///< The subcommands of `weft` that take the flag, separated by spaces.
  std::string (*field)(const Options&) = nullptr;  ///< Reads the setting's field as text. Null if it has no field.
  Limits limits{};
  void (*check)(const std::string&) = nullptr;  ///< For text with a syntax of its own. Throws Error.
  std::string_view default_value{};             ///< Parsed like a user's value. Empty if there is no fixed default.
  std::string_view default_note{};              ///< For help only: a computed default, or a remark on the fixed one.
  std::string_view help;

  [[nodiscard]] bool is_taken_by(std::string_view command) const;
  /// "memory_limit" for "memory-limit".
  [[nodiscard]] std::string field_name() const;
  /// "WEFT_MEMORY_LIMIT" for "memory-limit".
  [[nodiscard]] std::string variable_name() const;
  /// "BYTES", for example. Empty for a toggle.
  [[nodiscard]] std::string_view value_name() const;
  /// The help text, with the default.
  [[nodiscard]] std::string description() const;
};

[[nodiscard]] std::span<const SettingSpec> all_settings();

/// The rows that a subcommand takes, in the table's order.
[[nodiscard]] std::vector<const SettingSpec*> settings_of(std::string_view command);

/// The row with this name that the subcommand takes, or else the cluster setting with this name. One must exist.
[[nodiscard]] const SettingSpec& find_setting(std::string_view name, std::string_view command = {});

}  // namespace weft::detail::launch
