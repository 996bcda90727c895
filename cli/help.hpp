#pragma once

#include <string>

#include "cli/subcommand.hpp"

namespace weft::detail::cli {

/// What `weft --help` prints.
[[nodiscard]] std::string overview();

[[nodiscard]] std::string help_for(const Subcommand& subcommand);

}  // namespace weft::detail::cli
