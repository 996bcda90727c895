#pragma once

#include <weft/client.hpp>

#include "cli/run/command_file.hpp"

/// Checks that workers offer the resources which commands ask of them, so that a misspelt name in the last stage is
/// found before the first one runs. Both functions throw UsageError.
namespace weft::detail::cli {

/// For a cluster that `weft run` starts, whose workers offer what WEFT_RESOURCES says.
void check_offers_of_own_cluster(const CommandFile& file);

/// For a cluster that was already running. One that submits jobs or has no workers yet passes, since only its scheduler
/// can tell what will come.
void check_offers_of_running_cluster(const CommandFile& file, const Client& client);

}  // namespace weft::detail::cli
