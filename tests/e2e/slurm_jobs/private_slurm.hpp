#pragma once

#include <string>

/// Call this first in a test case. Outside a private Slurm cluster, it runs the case again inside a new one, checks
/// that the case passed, and returns true. Inside the cluster it returns false. `configuration` has further lines for
/// slurm.conf.
[[nodiscard]] bool rerun_in_private_slurm(const std::string& configuration = {});

/// Runs a line of bash that must succeed, and returns its output.
std::string shell(const std::string& line, const std::string& folder = {});
