#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/subcommand.hpp"

namespace weft::detail::command {

/// Reads a whole command line, whose second word names this subcommand. Returns nothing if it asks for help.
/// Throws UsageError.
[[nodiscard]] std::optional<Invocation> parse(const Subcommand& subcommand, const std::vector<std::string>& argv);

}  // namespace weft::detail::command
