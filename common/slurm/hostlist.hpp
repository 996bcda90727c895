#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::detail::slurm {

/// The names in a host list such as "gn[01-03,7],big1", in its order. A malformed entry gives no name.
[[nodiscard]] std::vector<std::string> expand_hostlist(std::string_view list);

[[nodiscard]] bool hostlist_contains(std::string_view list, std::string_view host);

}  // namespace weft::detail::slurm
