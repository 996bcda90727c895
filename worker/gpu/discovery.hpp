#pragma once

#include <string>
#include <vector>

#include "common/os/file_descriptor.hpp"
#include "worker/gpu/probe.hpp"
#include "worker/gpu/selection.hpp"

namespace weft::detail::gpu {

/// What there is to go on before any card is opened.
struct Situation {
  Grant grant;
  Inventory inventory;
};

/// Reads the grant from the prober's environment, surveys the cards, and asks Slurm if that leaves a doubt.
[[nodiscard]] Situation look_around(const Prober& prober, int ranks_on_node);

struct DiscoveryOptions {
  Request request{};
  LocalRank rank{};
  /// Any text that is the same in all ranks of one launch and differs between launches: the scheduler file's path.
  std::string launch{};
  /// Whether having no sound card of its own ends this process. If not set: only if its node has none.
  std::optional<bool> needs_own_card{};
};

struct Discovery {
  std::vector<Card> cards{};   ///< Healthy and ours: start one worker for each.
  std::vector<Card> shared{};  ///< As in Selection.
  std::vector<Quarantine> quarantined{};
  std::vector<std::string> warnings{};   ///< To be logged, with each quarantine's report.
  std::string why_none{};                ///< Why `cards` is empty, if so.
  bool refused = false;                  ///< Print `why_none` and exit 1.
  std::vector<FileDescriptor> claims{};  ///< Keep the node's other ranks off our cards for as long as they are open.
};

/// Finds this process's cards and checks their health. With no driver and no grant it starts no process.
[[nodiscard]] Discovery discover(const Prober& prober, const DiscoveryOptions& options);

}  // namespace weft::detail::gpu
