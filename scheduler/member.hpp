#pragma once

#include <wire.pb.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/containers/list.hpp"
#include "common/net/acceptor.hpp"
#include "common/protocol/messages.hpp"
#include "scheduler/pinned_program.hpp"

namespace weft::detail {

/// An authenticated connection to the scheduler.
struct Member : Link<> {
  enum class Role : std::uint8_t {
    newcomer,  ///< It has not said hello.
    guest,     ///< It only makes requests.
    queued_client,
    client,
    worker,
    supervisor,
  };

  Acceptor::Number number = 0;
  std::shared_ptr<Connection> connection;  ///< Null for a worker whose obituary is awaited.
  Role role = Role::newcomer;
  PeerId peer{};
  Duration last_heard{};  ///< By the clock of the SilenceWatch.
  // Snapshots of the status share these two with other threads.
  std::shared_ptr<const wire::Hello> hello = std::make_shared<wire::Hello>();
  std::shared_ptr<const wire::Heartbeat> vitals = std::make_shared<wire::Heartbeat>();
  struct CpuUse {
    std::optional<Time> measured;
    Duration total{};
    double cores = 0;  ///< Kept busy, since the measurement before.
  } cpu_use;
  std::vector<wire::Request> open_requests;
  std::optional<PinnedProgram> program_file;  ///< Of a client that waits its turn, which a rebuild may come before.

  // A worker's connection and its obituary end in either order. It is removed once both have, or after a while.
  std::optional<WorkerExit> death;

  std::uint64_t first_run = 0;           ///< The first run that a worker has served.
  bool warned_of_fixed_program = false;  ///< A client has been told of workers that were started with --program.
  bool fell_silent = false;
  bool retiring = false;
};

/// A supervisor's place for one worker.
struct SeatRecord {
  wire::WorkerSpec seat;
  Acceptor::Number supervisor = 0;
  bool closed = false;
  std::string failure{};  ///< Why it cannot run the current program.
};

}  // namespace weft::detail
