#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::transfer {

/// Puts weft's defaults for UCX's settings in the environment while it exists. A variable that the user has set takes
/// precedence. Older UCX releases ignore a transport's setting that is given through ucp_config_modify.
class DefaultVariables {
 public:
  DefaultVariables();
  DefaultVariables(const DefaultVariables&) = delete;
  DefaultVariables& operator=(const DefaultVariables&) = delete;
  ~DefaultVariables();

 private:
  std::vector<const char*> set_;
};

/// UCX warns of the variables that it has not read, and so of weft's defaults for transports that are not in use. This
/// removes those from such a warning, and returns an empty string if no other is left. Any other message is unchanged.
[[nodiscard]] std::string without_unused_defaults(std::string_view message);

}  // namespace weft::detail::transfer
