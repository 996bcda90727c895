#pragma once

#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail::spill {

/// The directory in which a worker creates its SpillFolder: the value of --local-directory, or a default.
struct LocalDirectory {
  std::string path;      ///< An absolute path. Empty if no directory is usable.
  std::string why;       ///< How the directory was chosen, or why none was.
  bool is_poor = false;  ///< Whether the choice deserves a warning.
};

enum class StorageKind { disk, network, memory, unusable };

/// Returns the kind of storage that holds `folder`, or `unusable` if this process cannot create files there.
[[nodiscard]] StorageKind storage_kind_of(const std::string& folder);

/// Checks the value of --local-directory, and creates the directory if needed. Throws Error if it cannot be used.
[[nodiscard]] LocalDirectory given_local_directory(const std::string& local_directory);

/// Returns the first of the usual scratch folders that is on a local disk, or else the first on the network. It never
/// chooses a folder in memory.
[[nodiscard]] LocalDirectory default_local_directory(const Environment& environment,
                                                     StorageKind (*kind_of)(const std::string&) = storage_kind_of);

}  // namespace weft::detail::spill
