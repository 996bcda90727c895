#pragma once

#include <vector>

#include "scheduler/core/peers/crash_log.hpp"
#include "scheduler/core/peers/outbox.hpp"
#include "scheduler/core/peers/peer_table.hpp"
#include "scheduler/core/peers/worker_set.hpp"
#include "scheduler/core/records/checkpoint_requests.hpp"
#include "scheduler/core/records/peer.hpp"

namespace weft::detail::scheduler {

/// Keeps the calls of `Client::setup`, and sends each to every worker ahead of any later task. A setup is not a task to
/// the scheduler: each worker runs its own copy, and holds back or fails the tasks that come after the setup.
class SetupRegistry {
 public:
  struct Setup {
    TaskSpec call;
    Key key;  ///< The key of this call and of its client's earlier setups. It is set only if there is a checkpoint.
  };

  SetupRegistry(const PeerTable& peers, Outbox& outbox, WorkerSet& workers, const CrashLog& crashes)
      : peers_{peers}, outbox_{outbox}, workers_{workers}, crashes_{crashes} {}

  /// Throws ProtocolError unless a correct client could have sent this setup.
  static void validate(const Peer& sender, const TaskSpec& call);
  /// Sends the setup to the present workers. Throws ProtocolError if its id is taken.
  void add(TaskSpec call, Key key);
  /// Sends every setup to a new worker, oldest first.
  void send_all(WorkerState& worker);
  /// Cancels and forgets the setups whose clients have gone.
  void drop_orphaned();

  /// Returns null if the setup has been dropped.
  [[nodiscard]] const Setup* find(TaskId id) const;
  [[nodiscard]] bool has_setup_of_other_client(PeerId client) const;

 private:
  void send(const TaskSpec& call, WorkerState& worker);

  const PeerTable& peers_;
  Outbox& outbox_;
  WorkerSet& workers_;
  const CrashLog& crashes_;

  std::vector<Setup> setups_;
};

}  // namespace weft::detail::scheduler
