#pragma once

#include <string>
#include <vector>

namespace weft::wire {
class Program;
class SupervisorHello;
}  // namespace weft::wire

/// Warnings for a client whose tasks will see other arguments, variables or globals than on a local cluster.
namespace weft::detail::scheduler {

/// For a client that joins a run whose workers were started for `current`. `has_left` means that the run's earlier
/// clients have disconnected, and only their detached tasks remain.
[[nodiscard]] std::vector<std::string> warnings_for_shared_workers(const wire::Program& current,
                                                                   const wire::Program& joining, bool has_left);

/// For a client whose tasks run on a worker that was started with --program. Empty if no warning is needed.
[[nodiscard]] std::string warning_for_fixed_program(const std::string& worker, const wire::SupervisorHello& supervisor,
                                                    const wire::Program& client, bool served_earlier_run);

}  // namespace weft::detail::scheduler
