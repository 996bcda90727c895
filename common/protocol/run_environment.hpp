#pragma once

#include <string>
#include <vector>

#include "common/os/process.hpp"

namespace weft::wire {
class Program;
}

/// How a client's environment variables reach the workers of a cluster that was started before it.
namespace weft::detail {

/// In the client. Adds its variables, but not those that describe its own node, job or login session.
void add_variables(const Environment& client, wire::Program& program);

/// In the scheduler. A variable that the scheduler has too, with the same value, was not set for this run. It becomes a
/// default, so that a value which was set for a worker on purpose stays. With `workers_inherit`, the workers have
/// been given the scheduler's environment already, and such a variable is left out.
void mark_defaults(const Environment& scheduler, bool workers_inherit, wire::Program& program);

/// In the supervisor. The variables that a worker gets on top of the supervisor's own.
[[nodiscard]] Environment variables_for_worker(const Environment& supervisor, const wire::Program& program);

/// The names of the variables in which two clients differ.
[[nodiscard]] std::vector<std::string> differing_variables(const wire::Program& first, const wire::Program& second);

}  // namespace weft::detail
