#pragma once

#include <string>

/// Called first in a test case. Outside a private Slurm cluster it runs the case again inside a new one, with these
/// further lines of slurm.conf, checks that it passed and returns true. Inside, it returns false.
[[nodiscard]] bool rerun_in_private_slurm(const std::string& configuration = {});

/// Runs a line of bash that must succeed, and returns its output.
std::string shell(const std::string& line, const std::string& folder = {});
