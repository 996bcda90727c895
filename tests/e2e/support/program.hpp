#pragma once

#include <weft/weft.hpp>

/// A test program is also the program of its workers.
namespace e2e {

/// Comes first in `main`. In a worker it serves tasks and never returns.
void enter(int argc, char** argv);

/// Removes weft's settings and a batch job's variables, so that tests behave the same wherever they are run.
/// WEFT_LOG_LEVEL and WEFT_IN_PROCESS stay, for debugging a test.
void clean_environment();

/// `weft::init` with this program's arguments.
[[nodiscard]] weft::Client start(const weft::Options& options);

/// A local cluster whose workers are called w-0, w-1 and so on, or w if there is one.
[[nodiscard]] weft::Client local_cluster(int workers, int slots);

}  // namespace e2e
