#include "array/base/source.hpp"

#include <map>

namespace weft::detail::arrays {
namespace {

std::map<std::string, SourceOpener>& formats() {
  // Built on first use, since static initializers call this.
  static auto* const all = new std::map<std::string, SourceOpener>;
  return *all;
}

}  // namespace

bool register_format(const char* format, SourceOpener open) noexcept { return formats().emplace(format, open).second; }

std::unique_ptr<Source> open_source(const SourceInfo& info) { return formats().at(info.format)(info); }

}  // namespace weft::detail::arrays
