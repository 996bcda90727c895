#pragma once

#include <string>

namespace weft::detail {

/// A call as the source code has it, whether or not the compiler inlined it.
struct SourceFrame {
  std::string function;  ///< Demangled. Empty if it is not known.
  std::string file{};    ///< Empty without debug information.
  int line = 0;
};

}  // namespace weft::detail
