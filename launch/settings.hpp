#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/error.hpp>
#include <weft/options.hpp>

#include "common/net/address.hpp"
#include "common/protocol/task_policy.hpp"

namespace weft::detail {

/// A setting has a value that makes no sense. The `weft` command exits with status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Which parts of weft read a setting.
enum Audience : unsigned { for_scheduler = 1, for_worker = 2, for_jobs = 4, for_anyone = 8 };

struct SettingInfo {
  std::string_view name;  ///< As its flag is spelled.
  std::string_view kind;  ///< For help texts. Empty for a switch. With "..." it may be given several times.
  unsigned audience;
  std::string_view help;
};

[[nodiscard]] std::span<const SettingInfo> all_settings();

/// The value of each setting: from its flag or `Options` field, or else its WEFT_ variable.
/// The getters throw UsageError, naming where the value came from.
class Settings {
 public:
  /// By flag name.
  explicit Settings(std::map<std::string, std::string> flags) : given_{std::move(flags)} {}
  explicit Settings(const Options& options);

  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  /// The values of a setting that may be given several times. In its variable, each is a line.
  [[nodiscard]] std::vector<std::string> lines(const std::string& name) const;
  [[nodiscard]] std::optional<int> count(const std::string& name, int least, int most) const;
  [[nodiscard]] std::optional<std::uint64_t> bytes(const std::string& name) const;
  /// "off" reads as zero.
  [[nodiscard]] std::optional<Duration> duration(const std::string& name) const;
  [[nodiscard]] bool is_on(const std::string& name) const;
  [[nodiscard]] PortRange ports(const std::string& name) const;
  /// Adds "licence=2,db=1" to `capacity`.
  void add_resources(const std::string& name, ResourceSet& capacity) const;

  /// What `parse` makes of the text. An Error that it throws rejects the setting.
  template <class Parse>
  [[nodiscard]] auto parsed(const std::string& name, Parse parse) const -> std::optional<decltype(parse(name))> {
    const std::optional<std::string> value = text(name);
    if (!value) return std::nullopt;
    try {
      return parse(*value);
    } catch (const Error& error) {
      reject(name, error.what());
    }
  }

  [[noreturn]] void reject(const std::string& name, const std::string& why) const;

 private:
  std::map<std::string, std::string> given_;
  bool from_options_ = false;
};

}  // namespace weft::detail
