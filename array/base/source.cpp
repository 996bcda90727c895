#include "array/base/source.hpp"

#include <algorithm>
#include <map>

namespace weft::detail::arrays {
namespace {

std::map<std::string, SourceOpener>& formats() {
  // Built on first use, since static initializers call this.
  static auto* const all = new std::map<std::string, SourceOpener>;
  return *all;
}

}  // namespace

std::size_t SourceParts::part_at(std::int64_t position) const {
  return std::ranges::upper_bound(bounds, position) - bounds.begin() - 1;
}

std::pair<std::int64_t, std::int64_t> SourceInfo::storage_chunk_at(std::size_t axis, std::int64_t position) const {
  std::int64_t first = 0, stop = shape[axis];
  if (parts && axis == parts->axis) {
    const std::size_t part = parts->part_at(position);
    first = parts->bounds[part];
    stop = parts->bounds[part + 1];
  }
  const std::int64_t length = std::max<std::int64_t>(1, storage_chunk[axis]);
  const std::int64_t start = position - (position - first) % length;
  return {start, std::min(length, stop - start)};
}

bool register_format(const char* format, SourceOpener open) noexcept { return formats().emplace(format, open).second; }

std::unique_ptr<Source> open_source(const SourceInfo& info) { return formats().at(info.format)(info); }

}  // namespace weft::detail::arrays
