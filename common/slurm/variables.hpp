#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace weft::detail::slurm {

/// Environment variables, read as launchers write them.
struct Variables {
  std::map<std::string, std::string> values{};

  [[nodiscard]] bool has(const std::string& name) const { return values.contains(name); }
  /// Empty if the variable is unset.
  [[nodiscard]] std::string text(const std::string& name) const;
  /// The first of these variables that is not empty.
  [[nodiscard]] std::string first_of(std::initializer_list<const char*> names) const;
  /// Nothing unless the whole value is an integer.
  [[nodiscard]] std::optional<int> integer(const std::string& name) const;
  /// The number that the value starts with. Zero if there is none, which is also how Slurm writes "no limit".
  [[nodiscard]] std::uint64_t amount(const std::string& name) const;

  /// Removes the variables whose names start with one of the prefixes.
  void remove(std::initializer_list<std::string_view> prefixes);
};

}  // namespace weft::detail::slurm
