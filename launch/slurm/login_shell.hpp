#pragma once

#include <string>
#include <vector>

#include "common/slurm/launch_info.hpp"

namespace weft::detail::slurm {

/// The message for a program that was started in `Place::login_shell`. Its last line is the srun command to use
/// instead.
[[nodiscard]] std::string login_shell_refusal(const LaunchInfo& launch_info, const std::vector<std::string>& arguments);

}  // namespace weft::detail::slurm
