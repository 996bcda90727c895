#include "array/io/dates.hpp"

#include <array>

#include "array/io/file.hpp"

namespace weft::detail::arrays {
namespace {

struct Unit {
  std::string_view code, name;
  std::string_view resolution{};  ///< Of the durations that xarray makes of it, if it does.
};
constexpr auto units = std::to_array<Unit>({{"Y", "years"},
                                            {"M", "months"},
                                            {"W", "weeks"},
                                            {"D", "days", "s"},
                                            {"h", "hours", "s"},
                                            {"m", "minutes", "s"},
                                            {"s", "seconds", "s"},
                                            {"ms", "milliseconds", "ms"},
                                            {"us", "microseconds", "us"},
                                            {"μs", "microseconds", "us"},
                                            {"ns", "nanoseconds", "ns"},
                                            {"ps", "picoseconds"},
                                            {"fs", "femtoseconds"},
                                            {"as", "attoseconds"}});

}  // namespace

array::Attributes attributes_of_type(std::string_view name) {
  std::string_view type = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
  const bool is_date = type.starts_with("M8[");
  if ((!is_date && !type.starts_with("m8[")) || !type.ends_with(']')) return {};
  type = type.substr(3, type.size() - 4);
  const std::string_view multiple = type.substr(0, type.find_first_not_of("0123456789"));
  const std::string_view code = type.substr(multiple.size());
  if (code == "generic") return {};
  const auto* unit = std::ranges::find(units, code, &Unit::code);
  if (unit == units.end())
    fail("its elements are {}, whose unit weft does not know. Save them in seconds.", in_quotes(name));

  const bool is_plain = multiple.empty() || multiple == "1";
  const std::string text = is_plain ? std::string{unit->name} : fmt::format("{} {}", multiple, unit->name);
  if (is_date) return {{"units", text + " since 1970-01-01"}, {"calendar", "proleptic_gregorian"}};
  if (!is_plain || unit->resolution.empty()) return {{"units", text}};
  return {{"units", text}, {"dtype", fmt::format("timedelta64[{}]", unit->resolution)}};
}

}  // namespace weft::detail::arrays
