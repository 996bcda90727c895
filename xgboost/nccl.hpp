#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// The constraints of NCCL, through which members on GPUs communicate.
namespace weft::detail::boosting {

/// Keeps only the first worker of each physical GPU, in a list of workers from the status JSON. NCCL takes two MIG
/// slices of one GPU for the same device, and refuses them. Returns whether any worker was removed.
inline bool keep_one_worker_per_gpu(std::vector<nlohmann::json>& workers) {
  std::set<std::pair<std::string, std::string>> seen;
  const auto is_repeat = [&](const nlohmann::json& worker) {
    const std::string address = worker["gpu"]["pci_bus_id"];
    return !address.empty() && !seen.emplace(worker["host"], address).second;
  };
  return std::erase_if(workers, is_repeat) != 0;
}

/// Advice for the user when members could not communicate, chosen by XGBoost's error message.
inline const char* advice_for_communication_error(std::string_view error) {
  if (error.find("NCCL") == std::string_view::npos)
    return "the members cannot reach each other. Check that --interface names a network without a firewall between "
           "workers.";
  return "NCCL cannot connect the members' GPUs. Under Slurm, ask for --gpus-per-node and not --gpus-per-task, "
         "which hides each task's GPU from the others; or set NCCL_P2P_DISABLE=1. Between nodes, set "
         "NCCL_SOCKET_IFNAME to the workers' interface. NCCL_DEBUG=INFO shows more.";
}

}  // namespace weft::detail::boosting
