#include "common/slurm/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/base/ranges.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

/// A few brackets can multiply to more names than fit in memory, so the expansion stops here.
constexpr std::size_t max_hosts = std::size_t{1} << 18;

/// Appends the names that are `start` followed by a name of `pattern`, which has no comma outside its brackets.
void expand(const std::string& start, std::string_view pattern, std::vector<std::string>& hosts) {
  const std::size_t open = pattern.find('[');
  if (open == std::string_view::npos) return hosts.push_back(start + std::string{pattern});
  const std::size_t close = pattern.find(']', open);
  if (close == std::string_view::npos) return;
  for (const std::string& range : split(pattern.substr(open + 1, close - open - 1), ',')) {
    const std::size_t width = std::min(range.find('-'), range.size());
    for (const int number : parse_ranges(range)) {
      if (hosts.size() >= max_hosts) return;
      expand(fmt::format("{}{}{:0{}}", start, pattern.substr(0, open), number, width), pattern.substr(close + 1),
             hosts);
    }
  }
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> hosts;
  bool in_brackets = false;
  for (std::size_t start = 0, end = 0; end <= list.size(); ++end) {
    if (end == list.size() || (list[end] == ',' && !in_brackets)) {
      if (end > start) expand({}, list.substr(start, end - start), hosts);
      start = end + 1;
    } else if (list[end] == '[' || list[end] == ']') {
      in_brackets = list[end] == '[';
    }
  }
  return hosts;
}

bool hostlist_contains(std::string_view list, std::string_view host) {
  return std::ranges::count(expand_hostlist(list), host) > 0;
}

}  // namespace weft::detail::slurm
