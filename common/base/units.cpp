#include "common/base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <optional>
#include <weft/error.hpp>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

__extension__ using Wide = unsigned __int128;

/// A decimal number kept as a fraction, since a double would make 460.8 GB inexact.
struct Decimal {
  Wide digits = 0;
  Wide divisor = 1;

  [[nodiscard]] Wide times(std::uint64_t factor) const { return digits * factor / divisor; }
};

std::string lowered(std::string_view text) {
  std::string result{text};
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

std::string_view take_while(std::string_view& text, std::string_view allowed) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(allowed));
  text = trimmed(text.substr(taken.size()));
  return taken;
}

std::optional<Decimal> take_decimal(std::string_view& text) {
  const std::string_view number = take_while(text, "0123456789.");
  const auto points = std::count(number.begin(), number.end(), '.');
  // Twenty digits times any of our units still fits in 128 bits.
  if (number.empty() || number == "." || points > 1 || number.size() > 20) return std::nullopt;
  Decimal result;
  bool after_point = false;
  for (const char c : number) {
    if (c == '.') {
      after_point = true;
      continue;
    }
    result.digits = result.digits * 10 + static_cast<Wide>(c - '0');
    if (after_point) result.divisor *= 10;
  }
  return result;
}

std::optional<std::uint64_t> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t place = std::string_view{"kmgtp"}.find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (place == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) return {};
  std::uint64_t factor = 1;
  for (std::size_t i = 0; i <= place; ++i) factor *= rest == "b" ? 1000 : 1024;
  return factor;
}

constexpr std::uint64_t second_ns = 1'000'000'000;
constexpr std::uint64_t minute_ns = 60 * second_ns;
constexpr std::uint64_t hour_ns = 60 * minute_ns;
constexpr std::uint64_t day_ns = 24 * hour_ns;

std::optional<std::uint64_t> nanoseconds_in(std::string_view unit) {
  if (unit == "us") return 1'000;
  if (unit == "ms") return 1'000'000;
  if (unit.size() > 2 && unit.back() == 's') unit.remove_suffix(1);
  if (unit == "s" || unit == "sec" || unit == "second") return second_ns;
  if (unit == "m" || unit == "min" || unit == "minute") return minute_ns;
  if (unit == "h" || unit == "hr" || unit == "hour") return hour_ns;
  if (unit == "d" || unit == "day") return day_ns;
  return std::nullopt;
}

std::optional<Wide> duration_with_units(std::string_view text) {
  Wide total = 0;
  do {
    const std::optional<Decimal> number = take_decimal(text);
    const std::optional<std::uint64_t> unit = nanoseconds_in(take_while(text, "abcdefghijklmnopqrstuvwxyz"));
    if (!number || !unit) return std::nullopt;
    total += number->times(*unit);
  } while (!text.empty());
  return total;
}

std::optional<Wide> duration_as_in_slurm(std::string_view text) {
  struct Form {
    std::string_view separators;
    std::array<std::uint64_t, 4> units;
  };
  constexpr std::array<Form, 6> forms{{{"", {minute_ns}},
                                       {":", {minute_ns, second_ns}},
                                       {"::", {hour_ns, minute_ns, second_ns}},
                                       {"-", {day_ns, hour_ns}},
                                       {"-:", {day_ns, hour_ns, minute_ns}},
                                       {"-::", {day_ns, hour_ns, minute_ns, second_ns}}}};
  std::vector<Decimal> numbers;
  std::string separators;
  while (true) {
    const std::optional<Decimal> number = take_decimal(text);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    if (text.empty()) break;
    separators += text.front();
    text.remove_prefix(1);
  }
  for (const Form& form : forms) {
    if (form.separators != separators) continue;
    Wide total = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) total += numbers[i].times(form.units.at(i));
    return total;
  }
  return std::nullopt;
}

std::string without_trailing_zeros(double value, int decimals) {
  std::string text = fmt::format("{:.{}f}", value, decimals);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace

std::uint64_t parse_bytes(std::string_view text) {
  const std::string lower = lowered(trimmed(text));
  std::string_view rest = lower;
  const std::optional<Decimal> number = take_decimal(rest);
  const std::optional<std::uint64_t> unit = bytes_in(rest);
  if (!number || !unit) {
    throw Error{fmt::format(
        "'{}' is not a size. Write plain bytes, or a number with kB, MB, GB or TB (powers of 1000), or with KiB, MiB, "
        "GiB or TiB (powers of 1024, as are Slurm's K, M, G and T): 24GB, 1.5GiB.",
        printable(text))};
  }
  const Wide bytes = number->times(*unit);
  if (bytes > static_cast<Wide>(std::numeric_limits<std::int64_t>::max())) {
    throw Error{fmt::format("the size '{}' is too large: the most is 8191 PiB. Check its unit.", printable(text))};
  }
  return static_cast<std::uint64_t>(bytes);
}

Duration parse_duration(std::string_view text) {
  const std::string lower = lowered(trimmed(text));
  if (lower == "unlimited" || lower == "infinite") return forever;
  std::optional<Wide> nanoseconds = duration_with_units(lower);
  if (!nanoseconds) nanoseconds = duration_as_in_slurm(lower);
  if (!nanoseconds) {
    throw Error{fmt::format(
        "'{}' is not a duration. Write 250ms, 30s, 5m, 1h30m or 2d, or one of Slurm's forms: MINUTES, MM:SS, "
        "HH:MM:SS, DAYS-HH, DAYS-HH:MM, DAYS-HH:MM:SS.",
        printable(text))};
  }
  const auto most = static_cast<Wide>(std::chrono::nanoseconds{forever}.count());
  return std::chrono::nanoseconds{static_cast<std::int64_t>(std::min(*nanoseconds, most))};
}

std::string format_bytes(std::uint64_t bytes) {
  constexpr std::array<std::string_view, 6> units{"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  // A value that would be rounded to 1024 takes the next unit too.
  for (; value >= 1023.995 && unit + 1 < units.size(); ++unit) value /= 1024;
  return fmt::format("{} {}", without_trailing_zeros(value, 2), units.at(unit));
}

std::string format_duration(Duration span) {
  using std::chrono::round;
  if (span >= forever) return "unlimited";
  if (span <= Duration::zero()) return "0 s";
  if (const auto us = round<std::chrono::microseconds>(span).count(); us < 1000) return fmt::format("{} us", us);
  if (const auto ms = round<std::chrono::milliseconds>(span).count(); ms < 1000) return fmt::format("{} ms", ms);
  if (to_seconds(span) < 59.95) return without_trailing_zeros(to_seconds(span), 1) + " s";

  const auto pair = [](std::int64_t large, std::string_view large_unit, std::int64_t small, std::string_view unit) {
    return small == 0 ? fmt::format("{} {}", large, large_unit)
                      : fmt::format("{} {} {} {}", large, large_unit, small, unit);
  };
  if (const auto s = round<std::chrono::seconds>(span).count(); s < 3600) return pair(s / 60, "min", s % 60, "s");
  if (const auto m = round<std::chrono::minutes>(span).count(); m < 1440) return pair(m / 60, "h", m % 60, "min");
  const auto hours = round<std::chrono::hours>(span).count();
  return pair(hours / 24, "d", hours % 24, "h");
}

}  // namespace weft::detail
