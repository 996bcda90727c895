#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// The calendars of the CF conventions. Years are astronomical here: the year before 1 is 0.
namespace weft::detail::arrays {

/// `standard` is Julian up to 4 October 1582, which is followed by 15 October in the Gregorian calendar.
enum class Calendar : std::uint8_t { standard, proleptic_gregorian, julian, noleap, all_leap, days_360 };

struct Date {
  std::int64_t year = 1;
  int month = 1, day = 1;

  bool operator==(const Date&) const = default;
};

/// `name` is in lower case. An empty one means `standard`.
[[nodiscard]] std::optional<Calendar> calendar_named(std::string_view name);
[[nodiscard]] const char* name_of(Calendar calendar);

[[nodiscard]] int days_in_month(Calendar calendar, std::int64_t year, int month);
[[nodiscard]] bool is_valid(Calendar calendar, const Date& date);

/// These convert between dates and a count of days. The Julian and Gregorian calendars give a day the same number.
[[nodiscard]] std::int64_t day_number(Calendar calendar, const Date& date);
[[nodiscard]] Date date_of(Calendar calendar, std::int64_t day);

/// The quotient rounded down, for a positive divisor.
template <class T>
[[nodiscard]] constexpr T floor_quotient(T dividend, T divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

}  // namespace weft::detail::arrays
