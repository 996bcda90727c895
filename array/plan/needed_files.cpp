#include "array/plan/needed_files.hpp"

#include <set>

namespace weft::detail::arrays {

ChunkSpec with_needed_files(ChunkSpec spec) {
  for (std::size_t i = 0; i < spec.segments.size(); ++i) {
    std::optional<SourceInfo>& file = spec.program.leaves[i].file;
    if (!file || !file->parts || spec.segments[i].empty()) continue;
    const SourceParts& parts = *file->parts;
    std::set<std::size_t> needed;
    for (const Segment& segment : spec.segments[i][parts.axis]) needed.insert(parts.part_at(segment.start));
    for (const std::size_t part : needed) file->locator += parts.locators[part];
  }
  return spec;
}

}  // namespace weft::detail::arrays
