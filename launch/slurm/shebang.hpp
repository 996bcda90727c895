#pragma once

#include <string_view>

namespace weft::detail::slurm {

/// The shells that can run a job script.
enum class Shell {
  bash,
  posix,  ///< sh, dash, ksh or zsh.
};

/// The shell that a script's first line starts. Throws Error if Linux could not run the line, or the shell could not
/// run the script.
[[nodiscard]] Shell shell_of(std::string_view shebang);

}  // namespace weft::detail::slurm
