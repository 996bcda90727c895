#pragma once

#include <string>
#include <vector>

namespace weft::wire {
class Program;
class SupervisorHello;
}  // namespace weft::wire

/// What a client is told when its tasks cannot see what they would on a cluster of its own.
namespace weft::detail {

/// For a client that joins workers which were started for `current`. `has_left` if only that one's tasks remain.
[[nodiscard]] std::vector<std::string> warnings_for_shared_workers(const wire::Program& current,
                                                                   const wire::Program& joining, bool has_left);

/// For a client whose tasks run on a worker that was started with --program. Empty if there is nothing to say.
[[nodiscard]] std::string warning_for_fixed_program(const std::string& worker, const wire::SupervisorHello& supervisor,
                                                    const wire::Program& client, bool served_earlier_run);

}  // namespace weft::detail
