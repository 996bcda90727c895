#pragma once

#include <string>

#include "tests/e2e/by_hand/cluster.hpp"

/// Helpers that kill and find the processes of a cluster.
namespace e2e {

/// With this and the paths of two tallies, the test program acts as a user's; see main.cpp.
inline constexpr const char* client_flag = "--act-as-client";
[[nodiscard]] Words client_command(const Tally& started, const Tally& gate);

/// Kills a worker's process and waits until its supervisor has put another in its place.
void kill_worker(const weft::Client& client, const std::string& name);
void await_replacement(const weft::Client& client, const std::string& name, pid_t old_pid);

}  // namespace e2e
