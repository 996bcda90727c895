#pragma once

#include <limits>

#include "array/metadata/attributes.hpp"
#include "array/metadata/calendar.hpp"

namespace weft::detail::arrays {

/// Nanoseconds since the start of the day that has the number 0 in a calendar.
__extension__ using Instant = __int128;

/// NumPy's NaT, which marks a missing time among int64.
inline constexpr std::int64_t not_a_time = std::numeric_limits<std::int64_t>::min();

/// Whether the attribute `units` reads "UNIT since DATE".
[[nodiscard]] bool has_time_units(const Attributes& attrs);
/// Whether equal numbers mean equal times under both.
[[nodiscard]] bool same_time_units(const Attributes& a, const Attributes& b);

/// The meaning of the attributes `units` and `calendar`. Errors give the cause alone, as in "its calendar is ...".
class TimeUnits {
 public:
  explicit TimeUnits(const Attributes& attrs);

  [[nodiscard]] Calendar calendar() const { return calendar_; }
  /// Floats are rounded to microseconds, unless the unit is a millisecond or less. A missing time gives nothing.
  [[nodiscard]] std::vector<std::optional<Instant>> instants_of(const array::Block& numbers) const;
  [[nodiscard]] array::DateTime date_time_of(Instant instant) const;
  /// The date with an astronomical year, as calendar.hpp takes it.
  [[nodiscard]] Date date_of(Instant instant) const;

  struct Encoded {
    array::Block numbers;
    std::string units;
  };
  /// Encodes times without loss, in these units if they allow it, and else in a finer unit since the same date. The
  /// numbers are floats if `prefers_floats`, or if integers cannot do.
  [[nodiscard]] Encoded encode(const std::vector<std::optional<Instant>>& instants, bool prefers_floats) const;

 private:
  [[nodiscard]] Instant instant_of(long double number, bool is_integer) const;

  Calendar calendar_ = Calendar::standard;
  std::string text_;
  Instant unit_ = 0;  ///< The unit in nanoseconds, or 0 if it is `months_` months of unequal lengths.
  std::int64_t months_ = 0;
  Instant origin_ = 0;
  bool has_year_zero_ = true;
};

}  // namespace weft::detail::arrays
