#include "scheduler/dashboard/render/ending.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/base/text.hpp"

namespace weft::detail::dashboard {

std::string render_ending(const Json& status) {
  const Json& ending = object_at(status, "ending");
  if (ending.empty()) return {};
  return fmt::format("\n{}: {} The cluster ended because {}\n", text_at(ending, "outcome"), text_at(ending, "counts"),
                     printable(text_at(ending, "reason")));
}

}  // namespace weft::detail::dashboard
