#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/subcommand.hpp"

namespace weft::detail::cli {

/// Parses a whole command line, whose second word names this subcommand. Returns nothing if the line asks for help.
/// Throws UsageError.
[[nodiscard]] std::optional<Invocation> parse(const Subcommand& subcommand, const std::vector<std::string>& argv);

}  // namespace weft::detail::cli
