#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/client.hpp>

#include "common/protocol/scheduler_link.hpp"
#include "launch/settings.hpp"

namespace weft::detail {

/// In a process that a supervisor started, serves tasks or probes GPUs, and never returns.
void serve_if_worker();

[[nodiscard]] std::vector<std::string> arguments_of(int argc, const char* const* argv);

/// How a local cluster divides the CPUs, unless the settings say.
enum class Spread { process_for_each_cpu, one_process };

/// `weft::init`, for a process that is not a worker. `arguments` is its argv.
[[nodiscard]] Client start_client(const Settings& settings, const std::vector<std::string>& arguments, Spread spread);

/// Runs it if this process, and not a forked child, leaves through exit(), which skips the destructors in `main`.
void run_at_exit(std::function<void()> action);

/// Connects this program as a client. `arguments` is its argv, which workers that follow it are started with.
[[nodiscard]] Client connect_client(ConnectOptions destination, const std::vector<std::string>& arguments,
                                    std::function<void()> afterwards = {});

}  // namespace weft::detail
