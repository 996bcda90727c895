#pragma once

#include <map>
#include <string>
#include <vector>

#include "scheduler/core/records/peer.hpp"

namespace weft::wire {
class Heartbeat;
}

namespace weft::detail::scheduler {

/// Keeps the oldest tasks that each worker has named in its last heartbeat, and picks the oldest of the cluster.
class LongestTasks {
 public:
  using Workers = std::map<std::string, WorkerState*>;

  struct Entry {
    std::string function;
    std::string call;
    std::string worker;
    Time started;
    bool is_waiting;
  };

  static constexpr std::size_t max_computing = 10;
  static constexpr std::size_t max_waiting = 3;

  void record(const std::string& worker, PeerId peer, const wire::Heartbeat& heartbeat, Time now);
  /// Forgets the tasks of the workers that have gone, or have reported since that they run nothing.
  void prune(const Workers& workers);

  /// The oldest tasks that compute, followed by the oldest that wait.
  [[nodiscard]] std::vector<Entry> oldest() const;

 private:
  struct Worker {
    PeerId peer;
    std::vector<Entry> tasks;
  };

  std::map<std::string, Worker> workers_;
};

}  // namespace weft::detail::scheduler
