#pragma once

#include <functional>
#include <list>

#include "tests/sim/caller.hpp"

namespace sim {

/// A client whose threads each run one of the programs that use actors and primitives.
class SharingClient final : public Process {
 public:
  SharingClient(Cluster& cluster, PeerId peer);
  ~SharingClient() override;

  void start_programs();
  /// Starts a thread that empties the queues and variables of all clients' programs.
  void start_cleanup();
  [[nodiscard]] bool is_idle() const { return running_ == 0; }

 private:
  class Thread;

  std::list<Thread> threads_;
  std::size_t running_ = 0;
};

}  // namespace sim
