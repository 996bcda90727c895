#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/error.hpp>
#include <weft/options.hpp>

#include "common/base/time.hpp"
#include "common/net/address.hpp"
#include "common/protocol/task_policy.hpp"
#include "launch/config/setting_table.hpp"

namespace weft::detail::launch {

/// The user's flags, variables or input make no sense. The `weft` command exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The values on a command line, by the flag's name without its dashes. A repeated flag has one line for each value.
using Flags = std::map<std::string, std::string>;

/// Returns "a, b or c", for error messages.
[[nodiscard]] std::string as_alternatives(std::vector<std::string> words);

/// The value of each setting: from its flag or `Options` field, else from its WEFT_ variable, else its default in the
/// table. A value is validated only when it is read, so that a variable meant for another process does no harm. The
/// getters throw UsageError, which names the flag, field or variable at fault.
class Settings {
 public:
  /// `command` is the subcommand that received the flags. Without one, only cluster settings can be read.
  explicit Settings(Flags flags, std::string_view command = {}) : given_{std::move(flags)}, command_{command} {}
  explicit Settings(const Options& options);

  /// The user's own text, unparsed. Returns nothing if the default applies.
  [[nodiscard]] std::optional<std::string> given(const std::string& name) const;
  /// The values of flags or fields, as opposed to variables.
  [[nodiscard]] const Flags& explicit_values() const { return given_; }
  void set(const std::string& name, std::string value) { given_[name] = std::move(value); }

  // One getter for each SettingKind. A setting with neither a value nor a fixed default reads as empty.
  /// For the kinds `text`, `name` and `choice`.
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> list(const std::string& name) const;
  [[nodiscard]] bool toggle(const std::string& name) const;
  [[nodiscard]] std::optional<int> integer(const std::string& name) const;
  [[nodiscard]] std::optional<std::pair<int, int>> integer_range(const std::string& name) const;
  [[nodiscard]] std::optional<std::uint64_t> bytes(const std::string& name) const;
  [[nodiscard]] std::optional<Duration> duration(const std::string& name) const;
  /// Returns `forever` for no limit.
  [[nodiscard]] Duration timeout(const std::string& name) const;
  [[nodiscard]] PortRange ports(const std::string& name) const;
  void add_resources(const std::string& name, ResourceSet& capacity) const;

  /// Returns what `parse` makes of the setting's text. An Error from `parse` rejects the setting.
  template <class Parse>
  [[nodiscard]] auto parsed(const std::string& name, Parse parse) const -> std::optional<decltype(parse(name))> {
    const std::optional<std::string> value = given_or_default(name);
    if (!value) return std::nullopt;
    try {
      return parse(*value);
    } catch (const Error& error) {
      reject(name, error.what());
    }
  }

  /// Throws a UsageError that starts with the source of the setting's value.
  [[noreturn]] void reject(const std::string& name, const std::string& why) const;

 private:
  [[nodiscard]] const SettingSpec& spec_of(const std::string& name) const { return find_setting(name, command_); }
  /// Also asserts that the caller's getter suits the row.
  [[nodiscard]] const SettingSpec& spec_of(const std::string& name, SettingKind kind) const;
  [[nodiscard]] std::optional<std::string> given_or_default(const std::string& name) const;

  Flags given_;
  std::string command_;
  bool from_options_ = false;  ///< Whether errors name a field of `Options` instead of a flag.
};

}  // namespace weft::detail::launch
