#include "array/metadata/time_units.hpp"

#include <fmt/core.h>

#include <array>
#include <cctype>
#include <cmath>
#include <span>

#include <weft/error.hpp>

#include "array/metadata/values.hpp"
#include "common/base/text.hpp"

namespace weft::detail::arrays {
namespace {

constexpr std::int64_t microsecond = 1000, second = 1'000'000'000, minute = 60 * second, hour = 60 * minute,
                       day = 24 * hour;
/// Times further than this from their origin, which is about 3 billion years, are refused.
constexpr long double max_nanoseconds = 1e26L;

struct Unit {
  std::string_view name;  ///< In the singular.
  std::array<std::string_view, 2> abbreviations;
  std::int64_t nanoseconds = 0, months = 0;
};
/// From the longest to the shortest, among those that every reader knows, which come first.
constexpr std::size_t common_units = 7;
constexpr auto units = std::to_array<Unit>({{"day", {"d"}, day},
                                            {"hour", {"hr", "h"}, hour},
                                            {"minute", {"min"}, minute},
                                            {"second", {"sec", "s"}, second},
                                            {"millisecond", {"millisec", "msec"}, second / 1000},
                                            {"microsecond", {"microsec", "usec"}, microsecond},
                                            {"nanosecond", {"nanosec", "nsec"}, 1},
                                            {"ms", {}, second / 1000},
                                            {"us", {}, microsecond},
                                            {"ns", {}, 1},
                                            {"week", {}, 7 * day},
                                            {"common_year", {}, 365 * day},
                                            {"month", {"mon"}, 0, 1},
                                            {"year", {"yr"}, 0, 12}});

std::string lower_case(std::string_view text) {
  std::string result{trimmed(text.substr(0, text.find('\0')))};
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

const Unit* unit_named(std::string_view word) {
  const auto is = [&](std::string_view name) {
    return !name.empty() && word.starts_with(name) && (word == name || word.substr(name.size()) == "s");
  };
  const auto* found = std::ranges::find_if(
      units, [&](const Unit& unit) { return is(unit.name) || std::ranges::any_of(unit.abbreviations, is); });
  return found == units.end() ? nullptr : found;
}

/// Reads the units of times, such as "hours since 1900-1-1 6:00 +01:00", from text in lower case.
class UnitsParser {
 public:
  explicit UnitsParser(std::string_view text) : rest_{text} {}

  /// Returns false if the text has another form.
  bool parse() {
    if (has_digit()) multiple = number(6);
    skip_spaces();
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t"));
    rest_.remove_prefix(word.size());
    unit = unit_named(word);
    skip_spaces();
    if (unit == nullptr || multiple == 0 || !take("since")) return false;
    skip_spaces();
    if (!read_date() || !read_time() || !read_zone()) return false;
    // Some models add a remark, as in "days since 1850-01-01 (noleap)".
    return rest_.empty() || (rest_.starts_with('(') && rest_.ends_with(')'));
  }

  const Unit* unit = nullptr;
  std::int64_t multiple = 1;
  Date date;
  std::int64_t time_of_day = 0;  ///< In nanoseconds and in UTC, so it may be negative or more than a day.

 private:
  [[nodiscard]] std::size_t digits() const { return std::min(rest_.find_first_not_of("0123456789"), rest_.size()); }
  [[nodiscard]] bool has_digit() const { return digits() != 0; }
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size())); }
  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  /// Reads up to `most` digits, and gives -1 if there is none.
  int number(std::size_t most) {
    const std::size_t count = std::min(digits(), most);
    int value = count == 0 ? -1 : 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  bool read_date() {
    const bool is_negative = take("-");
    const bool is_packed = digits() == 8 && rest_.substr(8, 1) != "-";  // As in 19700101.
    date.year = number(is_packed ? 4 : 9);
    if (date.year < 0 || (!is_packed && has_digit())) return false;
    if (is_negative) date.year = -date.year;
    if (is_packed || take("-") || take("/")) date.month = number(2);
    if (is_packed || take("-") || take("/")) date.day = number(2);
    return !has_digit();
  }

  bool read_time() {
    if (!take("t") && !take("_")) skip_spaces();
    if (!has_digit()) return true;
    const int hours = number(2);
    const int minutes = take(":") || has_digit() ? number(2) : 0;
    const int seconds = take(":") || has_digit() ? number(2) : 0;
    if (hours > 24 || minutes < 0 || minutes > 59 || seconds < 0 || seconds > 60) return false;
    time_of_day = hours * hour + minutes * minute + seconds * second;
    if (take(".")) {
      for (std::int64_t place = second / 10; has_digit(); place /= 10) time_of_day += number(1) * place;
    }
    return !has_digit();
  }

  bool read_zone() {
    skip_spaces();
    if (take("z") || take("utc") || take("gmt")) skip_spaces();
    const bool is_west = take("-");
    if (is_west || take("+") || has_digit()) {
      const int hours = number(digits() == 3 ? 1 : 2);
      const int minutes = take(":") || has_digit() ? number(2) : 0;
      if (hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return false;
      time_of_day += (is_west ? 1 : -1) * (hours * hour + minutes * minute);
    }
    skip_spaces();
    return true;
  }

  std::string_view rest_;
};

Instant start_of(Calendar calendar, const Date& date) { return Instant{day_number(calendar, date)} * day; }

}  // namespace

bool has_time_units(const Attributes& attrs) {
  return lower_case(text_of(attrs, "units")).find(" since ") != std::string::npos;
}

bool same_time_units(const Attributes& a, const Attributes& b) {
  const std::string one = lower_case(text_of(a, "calendar")), other = lower_case(text_of(b, "calendar"));
  return text_of(a, "units") == text_of(b, "units") &&
         (one == other || (calendar_named(one) && calendar_named(one) == calendar_named(other)));
}

TimeUnits::TimeUnits(const Attributes& attrs) : text_{text_of(attrs, "units")} {
  if (attrs.contains("scale_factor") || attrs.contains("add_offset"))
    throw Error{"it is packed, and its file was opened with `decode_cf = false`"};
  // GFDL's models name the attribute `calendar_type`.
  const std::string name = text_of(attrs, attrs.contains("calendar") ? "calendar" : "calendar_type");
  const std::optional<Calendar> calendar = calendar_named(lower_case(name));
  if (!calendar) {
    throw Error{fmt::format(
        "its calendar is '{}', and weft knows standard, proleptic_gregorian, julian, noleap, all_leap and 360_day",
        printable(shortened(name, 100)))};
  }
  calendar_ = *calendar;

  const std::string text = lower_case(text_);
  UnitsParser parser{text};
  if (!parser.parse()) {
    throw Error{fmt::format("its units are '{}', where weft needs the like of 'days since 1850-01-01 00:00:00'",
                            printable(shortened(text_, 100)))};
  }
  // In these calendars the year before 1 is called -1, unless the units show that the file calls it 0.
  has_year_zero_ = (calendar_ != Calendar::standard && calendar_ != Calendar::julian) || parser.date.year == 0;
  if (!has_year_zero_ && parser.date.year < 0) ++parser.date.year;
  if (!is_valid(calendar_, parser.date)) {
    throw Error{
        fmt::format("its units are '{}', and the calendar {} has no such date", printable(text_), name_of(calendar_))};
  }
  origin_ = start_of(calendar_, parser.date) + parser.time_of_day;
  unit_ = Instant{parser.unit->nanoseconds} * parser.multiple;
  months_ = parser.unit->months * parser.multiple;
  if (months_ != 0 && calendar_ == Calendar::days_360) unit_ = Instant{months_} * 30 * day;
}

Instant TimeUnits::instant_of(long double number, bool is_integer) const {
  const auto unit = static_cast<long double>(unit_ != 0 ? unit_ : Instant{months_} * 30 * day);
  if (!(std::abs(number) * unit < max_nanoseconds))
    throw Error{fmt::format("{} {} is too far away to be a date", static_cast<double>(number), printable(text_))};
  if (unit_ == 0) {
    if (number != std::trunc(number)) {
      throw Error{fmt::format("{} {} is no exact time, as the months of the calendar {} differ in length",
                              static_cast<double>(number), printable(text_), name_of(calendar_))};
    }
    const Date origin = date_of(origin_);
    const std::int64_t months = origin.year * 12 + origin.month - 1 + static_cast<std::int64_t>(number) * months_;
    Date date{floor_quotient<std::int64_t>(months, 12)};
    date.month = static_cast<int>(months - date.year * 12) + 1;
    date.day = std::min(origin.day, days_in_month(calendar_, date.year, date.month));
    return origin_ - start_of(calendar_, origin) + start_of(calendar_, date);
  }
  if (is_integer) return origin_ + static_cast<std::int64_t>(number) * unit_;
  if (unit_ < second) return origin_ + static_cast<Instant>(std::rint(number * unit));
  // A float that stands for a whole second may miss it by its rounding error, which must not change the hour or day.
  const long double microseconds = number * (unit / microsecond), whole = std::rint(microseconds / 1e6L) * 1e6L;
  return origin_ +
         static_cast<Instant>(std::abs(microseconds - whole) < 1 ? whole : std::rint(microseconds)) * microsecond;
}

std::vector<std::optional<Instant>> TimeUnits::instants_of(const Block& numbers) const {
  std::vector<std::optional<Instant>> instants;
  instants.reserve(numbers.size());
  for_each_number(numbers, [&]<class T>(T given) {
    const auto number = static_cast<long double>(given);
    const bool is_missing = std::isnan(number) || number == static_cast<long double>(not_a_time);
    instants.push_back(is_missing ? std::nullopt : std::optional{instant_of(number, std::is_integral_v<T>)});
  });
  return instants;
}

Date TimeUnits::date_of(Instant instant) const {
  return arrays::date_of(calendar_, static_cast<std::int64_t>(floor_quotient<Instant>(instant, day)));
}

array::DateTime TimeUnits::date_time_of(Instant instant) const {
  const Date date = date_of(instant);
  const auto rest = static_cast<std::int64_t>(instant - floor_quotient<Instant>(instant, day) * day);
  return {date.year - (!has_year_zero_ && date.year <= 0 ? 1 : 0),
          date.month,
          date.day,
          static_cast<int>(rest / hour),
          static_cast<int>(rest % hour / minute),
          static_cast<int>(rest % minute / second),
          static_cast<int>(rest % second)};
}

TimeUnits::Encoded TimeUnits::encode(const std::vector<std::optional<Instant>>& instants, bool prefers_floats) const {
  // Gives nothing unless the numbers decode to the same times.
  const auto in_unit = [&]<class T>(Instant unit, T missing) -> std::optional<Block> {
    TimeUnits decoder = *this;
    decoder.unit_ = unit;
    Block numbers{array::dtype_of<T>, instants.size()};
    std::ranges::transform(instants, numbers.data<T>(), [&](const std::optional<Instant>& instant) {
      if (!instant) return missing;
      if constexpr (std::is_integral_v<T>)
        return static_cast<T>((*instant - origin_) / unit);
      else
        return static_cast<T>(static_cast<long double>(*instant - origin_) / static_cast<long double>(unit));
    });
    return decoder.instants_of(numbers) == instants ? std::optional{numbers} : std::nullopt;
  };
  const auto best_in = [&](Instant unit) {
    std::optional<Block> numbers = prefers_floats ? std::nullopt : in_unit(unit, not_a_time);
    if (!numbers) numbers = in_unit(unit, std::numeric_limits<double>::quiet_NaN());
    return numbers ? numbers : in_unit(unit, not_a_time);
  };
  if (std::optional<Block> numbers = unit_ != 0 ? best_in(unit_) : std::nullopt) return {std::move(*numbers), text_};
  const std::string text = lower_case(text_);
  const std::string_view since = trimmed(text_).substr(text.find("since"));
  for (const Unit& unit : std::span{units}.first(common_units)) {
    if (std::optional<Block> numbers = in_unit(unit.nanoseconds, not_a_time))
      return {std::move(*numbers), fmt::format("{}s {}", unit.name, since)};
  }
  throw Error{fmt::format("the times are too far apart for their precision to be stored as {}", printable(text_))};
}

}  // namespace weft::detail::arrays
