#pragma once

#include <wire.pb.h>

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/base/log.hpp"
#include "scheduler/cluster/member.hpp"

/// The effects that ClusterCore asks its owner to carry out, in order. A command for a connection that has closed is
/// ignored.
namespace weft::detail::scheduler {

struct SendMessage {
  MemberId member;
  wire::Envelope envelope;
};

/// Sends the member's pending orders and then the reply, because a reply may refer to results in those orders.
struct SendReply {
  MemberId member;
  wire::Reply reply;
};

/// Sends warnings to a client, which may still be queued and so unknown to SchedulerCore.
struct SendWarnings {
  MemberId client;
  std::vector<std::string> warnings;
};

/// Tells a supervisor which program to run. The owner puts in the pinned executable's path, and marks the variables
/// that the scheduler's own environment has too.
struct SendProgram {
  MemberId supervisor;
  wire::Program program;
  bool workers_inherit_environment;  ///< The workers are in Slurm jobs that got the scheduler's environment.
};

struct CloseConnection {
  MemberId member;
  bool graceful;  ///< Lets the peer first read what has been sent.
};

/// Turns on TCP keepalive, for a member that is not expected to send heartbeats.
struct EnableKeepalive {
  MemberId member;
};

/// Opens a queued client's executable, because it may be rebuilt before the client is admitted.
struct HoldExecutable {
  MemberId client;
  std::string path;
};

/// Undoes HoldExecutable, if there was one for this client.
struct ReleaseExecutable {
  MemberId client;
};

/// A client has started a run. It comes before the run's first SendProgram.
struct BeginRun {
  enum class Pinning : std::uint8_t {
    none,          ///< The workers already run the client's executable.
    on_first_use,  ///< The executable is held open, and pinned when a supervisor needs it.
    immediately,
  };

  MemberId client;
  std::string build;
  std::string path;
  Pinning pinning;
};

struct WriteLog {
  log::Level level;
  std::string text;
};

/// For the dashboard's history: a worker has joined.
struct RecordJoin {
  std::shared_ptr<const wire::Hello> hello;
};

/// For the dashboard's history: a worker has gone.
struct RecordExit {
  std::string worker;
  std::string text;  ///< For its log.
  std::string host;
  std::string how;  ///< Completes "worker NAME ...".
  std::uint64_t tasks_finished;
  bool planned;  ///< It was drained, or stopped for a new run.
};

/// For the status: a worker has gone although nobody meant it to, or will not be restarted.
struct RecordLoss {
  std::string text;
};

/// Asks for a pass, because something has changed that may let tasks or queued clients proceed.
struct RequestPass {};

using ClusterCommand =
    std::variant<SendMessage, SendReply, SendWarnings, SendProgram, CloseConnection, EnableKeepalive, HoldExecutable,
                 ReleaseExecutable, BeginRun, WriteLog, RecordJoin, RecordExit, RecordLoss, RequestPass>;
using ClusterCommands = std::vector<ClusterCommand>;

}  // namespace weft::detail::scheduler
