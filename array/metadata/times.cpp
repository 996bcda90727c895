// The methods of Coordinate that decode times.

#include <fmt/core.h>

#include <weft/error.hpp>

#include "array/metadata/coordinate_data.hpp"
#include "array/metadata/time_units.hpp"
#include "common/base/text.hpp"

namespace weft::array {

using detail::arrays::Date;
using detail::arrays::Instant;
using detail::arrays::TimeUnits;

namespace {

/// Gives `field(units, instant)` for each of the coordinate's values.
template <class Field>
auto decode(const Coordinate& coordinate, Field field) {
  const Block numbers = coordinate.values();
  try {
    const TimeUnits units{coordinate.attrs()};
    std::vector<decltype(field(units, Instant{}))> fields;
    fields.reserve(numbers.size());
    for (const std::optional<Instant>& instant : units.instants_of(numbers)) {
      if (!instant) throw Error{fmt::format("the one at position {} is missing", fields.size())};
      fields.push_back(field(units, *instant));
    }
    return fields;
  } catch (const Error& error) {
    throw Error{fmt::format("cannot read the coordinate '{}' as times: {}. Its values() are the stored numbers.",
                            detail::printable(coordinate.name()), error.what())};
  }
}

template <class Member>
std::vector<std::int64_t> decode_member(const Coordinate& coordinate, Member member) {
  return decode(coordinate, [&](const TimeUnits& units, Instant instant) {
    return static_cast<std::int64_t>(units.date_time_of(instant).*member);
  });
}

}  // namespace

std::string DateTime::isoformat() const {
  std::string text = fmt::format("{}{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", year < 0 ? "-" : "", std::abs(year), month,
                                 day, hour, minute, second);
  if (nanosecond % 1000 != 0) return text + fmt::format(".{:09}", nanosecond);
  return nanosecond != 0 ? text + fmt::format(".{:06}", nanosecond / 1000) : text;
}

bool Coordinate::is_time() const { return !is_text() && detail::arrays::has_time_units(*data_->attrs); }

std::vector<DateTime> Coordinate::times() const {
  return decode(*this, [](const TimeUnits& units, Instant instant) { return units.date_time_of(instant); });
}

std::vector<std::int64_t> Coordinate::year() const { return decode_member(*this, &DateTime::year); }
std::vector<std::int64_t> Coordinate::month() const { return decode_member(*this, &DateTime::month); }
std::vector<std::int64_t> Coordinate::day() const { return decode_member(*this, &DateTime::day); }
std::vector<std::int64_t> Coordinate::hour() const { return decode_member(*this, &DateTime::hour); }

std::vector<std::int64_t> Coordinate::dayofyear() const {
  return decode(*this, [](const TimeUnits& units, Instant instant) {
    const Date date = units.date_of(instant);
    // As in cftime, the ten days that 1582 skipped are counted.
    std::int64_t count = date.day;
    for (int month = 1; month < date.month; ++month)
      count += detail::arrays::days_in_month(units.calendar(), date.year, month);
    return count;
  });
}

std::vector<std::int64_t> Coordinate::days_in_month() const {
  return decode(*this, [](const TimeUnits& units, Instant instant) {
    const Date date = units.date_of(instant);
    return std::int64_t{detail::arrays::days_in_month(units.calendar(), date.year, date.month)};
  });
}

std::vector<std::int64_t> Coordinate::season() const {
  std::vector<std::int64_t> labels = month();
  for (std::int64_t& label : labels) label = label % 12 / 3;
  return labels;
}

}  // namespace weft::array
