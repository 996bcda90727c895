#include "common/protocol/exception_registry.hpp"

#include <algorithm>
#include <mutex>

namespace weft::detail {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<RegisteredException> types;
};

Registry& registry() {
  static auto* const instance = new Registry;  // Used from static constructors, and by threads while the process exits.
  return *instance;
}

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
