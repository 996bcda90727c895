#include "common/base/ranges.hpp"

#include <fmt/core.h>

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail {

std::vector<int> parse_ranges(std::string_view text) {
  constexpr int longest = 1 << 16;
  std::vector<int> numbers;
  for (const std::string& range : split(text, ',')) {
    const auto first = whole_integer<int>(range.substr(0, range.find('-')));
    const auto last = whole_integer<int>(range.substr(range.find('-') + 1));
    if (!first || !last || *last < *first || *last - *first > longest) return {};
    for (int step = 0; step <= *last - *first; ++step) numbers.push_back(*first + step);
  }
  return numbers;
}

std::string format_ranges(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? std::to_string(numbers[first])
                                   : fmt::format("{}-{}", numbers[first], numbers[last]));
  }
  return ranges.empty() ? "none" : joined(ranges, ",");
}

}  // namespace weft::detail
