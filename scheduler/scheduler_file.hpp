#pragma once

#include <string>

#include "common/protocol/connection_info.hpp"

namespace weft::detail {

/// Writes the scheduler file, unless it belongs to a scheduler that still answers. That is an Error, except for the
/// ranks of a launch: they meet through a file of their own, so that several launches can share a job or a folder.
void publish_contact(const std::string& path, const ConnectionInfo& contact);

/// Removes what `publish_contact` wrote. With `ranks_to_come` their own file stays, since that and its closed port tell
/// them that the run is over.
void withdraw_contact(const std::string& path, const ConnectionInfo& contact, bool ranks_to_come);

}  // namespace weft::detail
