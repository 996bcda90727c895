#pragma once

#include "array/base/source.hpp"
#include "array/io/netcdf/stored_variable.hpp"

namespace weft::detail::arrays {

/// Opens the variable's file, and reads any box of it in the type of its decoding. Throws Error if the file is gone or
/// has changed. Errors do not name the file.
[[nodiscard]] std::unique_ptr<Source> open_variable(const StoredVariable& variable);

}  // namespace weft::detail::arrays
