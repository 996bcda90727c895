#pragma once

#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::detail {

/// The folder in which a worker makes its own for spilled values.
struct SpillPlace {
  std::string path;      ///< Absolute. Empty if there is none to be had.
  std::string why;       ///< How it was chosen, or why none was.
  bool is_poor = false;  ///< Worth a warning.
};

enum class Medium { disk, network, memory, unusable };

/// What lies under a folder, if we can make files in it.
[[nodiscard]] Medium medium_of(const std::string& folder);

/// The folder of --local-directory, which is made if need be. Throws Error if it cannot be used.
[[nodiscard]] SpillPlace given_spill_place(const std::string& local_directory);

/// The first of the usual scratch folders that is on a disk of this node, or else on the network. Never one in memory.
[[nodiscard]] SpillPlace default_spill_place(const Environment& environment,
                                             Medium (*examine)(const std::string&) = medium_of);

}  // namespace weft::detail
