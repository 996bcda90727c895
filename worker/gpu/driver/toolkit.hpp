#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/error.hpp>

#include "common/os/process.hpp"

/// Finds the libraries of the CUDA toolkit that weft loads by name.
namespace weft::detail::gpu {

inline constexpr int oldest_toolkit = 12;

/// The library is not there at all, which is normal for most of the places that are tried.
class LibraryNotFound : public Error {
 public:
  using Error::Error;
};

/// The paths to try for a library such as "libnvrtc", in order. `given` is the user's choice of a library, a folder or
/// a toolkit, and replaces the usual places.
[[nodiscard]] std::vector<std::string> toolkit_libraries(const std::string& name,
                                                         const std::optional<std::string>& given,
                                                         const Environment& environment);

/// Loads a library for good. Throws LibraryNotFound, or Error if it exists and cannot be loaded.
[[nodiscard]] void* load_library(const std::string& library);

}  // namespace weft::detail::gpu
