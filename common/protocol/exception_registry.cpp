#include "common/protocol/exception_registry.hpp"

#include <algorithm>
#include <mutex>

#include "common/base/never_destroyed.hpp"

namespace weft::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<RegisteredException> types;
};

Registry& registry() { return never_destroyed<Registry>(); }

}  // namespace

// A WEFT_EXCEPTION in a header registers its type once for each file that includes it.
bool register_exception(const ExceptionType& type) noexcept {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  if (std::ranges::none_of(all.types, [&](const ExceptionType& known) { return *known.type == *type.type; }))
    all.types.push_back({type, std::string{type.type->name()} + " at " + type.place});
  return true;
}

std::vector<RegisteredException> registered_exceptions() {
  Registry& all = registry();
  const std::lock_guard lock{all.mutex};
  return all.types;
}

}  // namespace weft::detail
