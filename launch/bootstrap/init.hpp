#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/client.hpp>

#include "common/protocol/scheduler_link.hpp"
#include "launch/config/settings.hpp"

namespace weft::detail::launch {

/// In a process that a supervisor started, runs tasks or probes GPUs, and never returns. Elsewhere it does nothing.
void serve_if_worker();

[[nodiscard]] std::vector<std::string> arguments_of(int argc, const char* const* argv);

/// How a local cluster divides the CPUs among worker processes, unless the settings say otherwise.
enum class ProcessLayout { process_per_cpu, one_process };

/// Does the work of `weft::init` in a process that is not a worker. `arguments` is the process's argv.
[[nodiscard]] Client start_client(const Settings& settings, const std::vector<std::string>& arguments,
                                  ProcessLayout layout);

/// Runs `action` if this process calls exit(), which skips the destructors in `main`. A forked child does not run it.
void run_at_exit(std::function<void(int status)> action);

/// Connects this program as a client. `arguments` is its argv, with which workers start the same program. `on_close`
/// runs when the client's session has ended.
[[nodiscard]] Client connect_client(ConnectOptions destination, const std::vector<std::string>& arguments,
                                    std::function<void()> on_close = {});

}  // namespace weft::detail::launch
