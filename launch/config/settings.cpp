#include "launch/config/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "common/base/check.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/process.hpp"

namespace weft::detail::launch {
namespace {

/// How much of a bad value an error message repeats.
constexpr std::size_t max_quoted_bytes = 80;

Error bad_value(const std::string& value, std::string_view fault) {
  return Error{fmt::format("'{}' {}", shortened(value, max_quoted_bytes), fault)};
}

void check_text(const SettingSpec& spec, const std::string& value) {
  if (spec.kind == SettingKind::name && (std::cmp_greater(value.size(), spec.limits.max) || printable(value) != value))
    throw Error{fmt::format("a name has at most {} bytes, and no control characters.", spec.limits.max)};
  if (spec.kind == SettingKind::choice) {
    const std::vector<std::string> choices = split(spec.placeholder, '|');
    if (std::ranges::count(choices, value) == 0)
      throw bad_value(value, fmt::format("is not {}.", as_alternatives(choices)));
  }
  if (spec.check != nullptr) spec.check(value);
}

Duration parse_duration_or_off(const std::string& value) { return value == "off" ? Duration{} : parse_duration(value); }

}  // namespace

std::string as_alternatives(std::vector<std::string> words) {
  if (words.size() < 2) return joined(words);
  const std::string last = std::move(words.back());
  words.pop_back();
  return joined(words) + " or " + last;
}

Settings::Settings(const Options& options) : from_options_{true} {
  for (const SettingSpec& spec : all_settings()) {
    if (spec.field == nullptr) continue;
    if (std::string value = spec.field(options); !value.empty()) given_.emplace(spec.name, std::move(value));
  }
}

const SettingSpec& Settings::spec_of(const std::string& name, SettingKind kind) const {
  const SettingSpec& spec = spec_of(name);
  WEFT_CHECK(spec.kind == kind);
  return spec;
}

std::optional<std::string> Settings::given(const std::string& name) const {
  const SettingSpec& spec = spec_of(name);
  if (const auto found = given_.find(name); found != given_.end()) {
    if (found->second.empty()) reject(name, "it is empty. Give it a value, or leave it out.");
    return found->second;
  }
  if (spec.scope == SettingScope::flag_only) return std::nullopt;
  return environment_variable(spec.variable_name().c_str());
}

std::optional<std::string> Settings::given_or_default(const std::string& name) const {
  const SettingSpec& spec = spec_of(name);
  std::optional<std::string> value = given(name);
  const bool takes_auto = spec.kind == SettingKind::integer || spec.kind == SettingKind::bytes;
  if (value && !(takes_auto && *value == "auto")) return value;
  if (spec.default_value.empty()) return std::nullopt;
  return std::string{spec.default_value};
}

void Settings::reject(const std::string& name, const std::string& why) const {
  const SettingSpec& spec = spec_of(name);
  const std::string source = !given_.contains(name) ? spec.variable_name()
                             : from_options_        ? "Options::" + spec.field_name()
                                                    : "--" + name;
  throw UsageError{fmt::format("{}: {}", source, why)};
}

std::string Settings::text(const std::string& name) const {
  const auto parse = [&](const std::string& value) {
    check_text(spec_of(name), value);
    return value;
  };
  return parsed(name, parse).value_or("");
}

std::vector<std::string> Settings::list(const std::string& name) const {
  (void)spec_of(name, SettingKind::list);
  return split(text(name), '\n');
}

bool Settings::toggle(const std::string& name) const {
  (void)spec_of(name, SettingKind::toggle);
  const auto parse = [](const std::string& value) {
    if (value == "1" || value == "true" || value == "on" || value == "yes") return true;
    if (value == "0" || value == "false" || value == "off" || value == "no") return false;
    throw bad_value(value, "is neither 1 nor 0.");
  };
  return parsed(name, parse).value_or(false);
}

std::optional<int> Settings::integer(const std::string& name) const {
  const SettingSpec::Limits limits = spec_of(name, SettingKind::integer).limits;
  return parsed(name, [&](const std::string& value) {
    const std::optional<int> number = whole_integer<int>(trimmed(value));
    if (number && *number >= limits.min && *number <= limits.max) return *number;
    throw bad_value(value, fmt::format("is not a whole number from {} to {}.", limits.min, limits.max));
  });
}

std::optional<std::pair<int, int>> Settings::integer_range(const std::string& name) const {
  const SettingSpec::Limits limits = spec_of(name, SettingKind::integer_range).limits;
  return parsed(name, [&](const std::string& value) {
    const std::vector<std::string> parts = split(value, ':');
    const std::optional<int> low = parts.size() == 2 ? whole_integer<int>(parts[0]) : std::nullopt;
    const std::optional<int> high = parts.size() == 2 ? whole_integer<int>(parts[1]) : std::nullopt;
    if (!low || !high || *low < limits.min || *high < std::max(1, *low) || *high > limits.max)
      throw bad_value(value, "is not MIN:MAX, such as 0:10.");
    return std::pair{*low, *high};
  });
}

std::optional<std::uint64_t> Settings::bytes(const std::string& name) const {
  (void)spec_of(name, SettingKind::bytes);
  return parsed(name, parse_bytes);
}

std::optional<Duration> Settings::duration(const std::string& name) const {
  (void)spec_of(name, SettingKind::duration);
  return parsed(name, parse_duration_or_off);
}

Duration Settings::timeout(const std::string& name) const {
  const SettingSpec::Limits limits = spec_of(name, SettingKind::timeout).limits;
  const Duration value = parsed(name, parse_duration_or_off).value_or(Duration{});
  if (value == Duration{}) return forever;
  if (value < std::chrono::milliseconds{limits.min})
    reject(name, fmt::format("it must be at least {}ms, or {}.", limits.min, limits.consequence));
  return value;
}

PortRange Settings::ports(const std::string& name) const {
  (void)spec_of(name, SettingKind::ports);
  return parsed(name, PortRange::parse).value_or(PortRange{});
}

void Settings::add_resources(const std::string& name, ResourceSet& capacity) const {
  (void)spec_of(name, SettingKind::resources);
  (void)parsed(name, [&](std::string items) {
    std::ranges::replace(items, ' ', ',');
    for (const std::string& item : split(items, ',')) {
      const std::size_t equals = std::min(item.find('='), item.size() - 1);
      double amount = 0;
      const auto [end, error] = std::from_chars(item.data() + equals + 1, item.data() + item.size(), amount);
      if (error != std::errc{} || end != item.data() + item.size())
        throw bad_value(item, "is not NAME=AMOUNT. Write them as in licence=2,db=1.");
      capacity.set_resource(item.substr(0, equals), amount);
    }
    return true;
  });
}

}  // namespace weft::detail::launch
