#include "array/base/runs.hpp"

#include <algorithm>

namespace weft::detail::arrays {

void append(Runs& runs, Run run) {
  if (run.length() == 0) return;
  if (run.length() == 1) run.step = 1;  // So that equal maps compare as equal.
  if (!runs.empty()) {
    Run& last = runs.back();
    const std::int64_t step = run.first - last.last();
    // Any two positions lie on a line, so two single indices are joined only if their positions are consecutive.
    if ((step == last.step || (last.length() == 1 && run.length() > 1)) && (step == run.step || run.length() == 1)) {
      last.end = run.end;
      last.step = step;
      return;
    }
  }
  runs.push_back(run);
}

void append(Runs& runs, std::int64_t count, std::int64_t first, std::int64_t step) {
  const std::int64_t begin = runs.empty() ? 0 : runs.back().end;
  append(runs, {begin, begin + count, first, step});
}

Runs runs_of(const std::vector<std::int64_t>& positions) {
  Runs runs;
  for (std::size_t begin = 0, end = 0; begin < positions.size(); begin = end) {
    const std::int64_t step = begin + 1 < positions.size() ? positions[begin + 1] - positions[begin] : 1;
    for (end = begin + 1; end < positions.size() && positions[end] - positions[end - 1] == step;) ++end;
    if (end == begin + 2) --end;  // The second position may be the start of a longer run.
    append(runs, static_cast<std::int64_t>(end - begin), positions[begin], step);
  }
  return runs;
}

Runs::const_iterator run_at(const Runs& runs, std::int64_t index) {
  return std::ranges::upper_bound(runs, index, {}, &Run::end);
}

}  // namespace weft::detail::arrays
