#include "array/metadata/calendar.hpp"

#include <array>
#include <tuple>

namespace weft::detail::arrays {
namespace {

struct Named {
  std::string_view name;
  Calendar calendar;
};
/// The first name of each calendar is its usual one.
constexpr auto names = std::to_array<Named>({{"standard", Calendar::standard},
                                             {"gregorian", Calendar::standard},
                                             {"", Calendar::standard},
                                             {"proleptic_gregorian", Calendar::proleptic_gregorian},
                                             {"julian", Calendar::julian},
                                             {"noleap", Calendar::noleap},
                                             {"no_leap", Calendar::noleap},
                                             {"365_day", Calendar::noleap},
                                             {"365", Calendar::noleap},
                                             {"all_leap", Calendar::all_leap},
                                             {"366_day", Calendar::all_leap},
                                             {"366", Calendar::all_leap},
                                             {"360_day", Calendar::days_360},
                                             {"360", Calendar::days_360}});

constexpr Date first_gregorian_date{1582, 10, 15};

/// The calendar whose rules hold on the date.
Calendar rules_on(Calendar calendar, const Date& date) {
  if (calendar != Calendar::standard) return calendar;
  const auto& [year, month, day] = first_gregorian_date;
  const bool is_early = std::tie(date.year, date.month, date.day) < std::tie(year, month, day);
  return is_early ? Calendar::julian : Calendar::proleptic_gregorian;
}

/// The number of 1 January. `rules` is not `standard`.
std::int64_t first_day_of(Calendar rules, std::int64_t year) {
  // How many multiples of `period` there are from 0 up to but not including the year.
  const auto multiples = [&](std::int64_t period) { return floor_quotient(year + period - 1, period); };
  if (rules == Calendar::days_360) return 360 * year;
  if (rules == Calendar::noleap) return 365 * year;
  if (rules == Calendar::all_leap) return 366 * year;
  if (rules == Calendar::julian) return 365 * year + multiples(4) - 2;
  return 365 * year + multiples(4) - multiples(100) + multiples(400);
}

}  // namespace

std::optional<Calendar> calendar_named(std::string_view name) {
  for (const Named& named : names) {
    if (named.name == name) return named.calendar;
  }
  return std::nullopt;
}

const char* name_of(Calendar calendar) {
  for (const Named& named : names) {
    if (named.calendar == calendar) return named.name.data();
  }
  return "";
}

int days_in_month(Calendar calendar, std::int64_t year, int month) {
  constexpr std::array lengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (calendar == Calendar::days_360) return 30;
  if (month != 2) return lengths.at(month - 1);
  const Calendar rules = rules_on(calendar, {year, month, 1});
  return first_day_of(rules, year + 1) - first_day_of(rules, year) == 366 ? 29 : 28;
}

bool is_valid(Calendar calendar, const Date& date) {
  return date.month >= 1 && date.month <= 12 && date_of(calendar, day_number(calendar, date)) == date;
}

std::int64_t day_number(Calendar calendar, const Date& date) {
  const Calendar rules = rules_on(calendar, date);
  std::int64_t day = first_day_of(rules, date.year) + date.day - 1;
  for (int month = 1; month < date.month; ++month) day += days_in_month(rules, date.year, month);
  return day;
}

Date date_of(Calendar calendar, std::int64_t day) {
  static const std::int64_t first_gregorian_day = day_number(Calendar::standard, first_gregorian_date);
  Calendar rules = calendar;
  if (calendar == Calendar::standard)
    rules = day < first_gregorian_day ? Calendar::julian : Calendar::proleptic_gregorian;
  // Every calendar repeats after 400 years, so the estimate is off by at most one year.
  const std::int64_t cycle = first_day_of(rules, 400) - first_day_of(rules, 0);
  Date date{floor_quotient(day * 400, cycle) + 1};
  while (first_day_of(rules, date.year) > day) --date.year;
  date.day = static_cast<int>(day - first_day_of(rules, date.year)) + 1;
  while (date.day > days_in_month(rules, date.year, date.month))
    date.day -= days_in_month(rules, date.year, date.month++);
  return date;
}

}  // namespace weft::detail::arrays
