#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/protocol/codec.hpp"
#include "scheduler/cluster/membership.hpp"
#include "scheduler/core/scheduler_core.hpp"
#include "scheduler/server/checkpoint_bridge.hpp"
#include "scheduler/server/connection_table.hpp"
#include "scheduler/server/delayed_assignments.hpp"
#include "scheduler/server/payload_disk.hpp"

namespace weft::detail::scheduler {

/// A member with this many bytes unsent gets no more orders. Unless it is a worker, it is not read from either.
inline constexpr std::size_t max_backlog_bytes = std::size_t{1} << 20;

/// Writes the orders of SchedulerCore to the peers' connections. It takes a batch from the core only when the receiver
/// can accept it, and limits the work of one pass. Each `send_...` that returns true needs another pass.
class OrderSender {
 public:
  OrderSender(SchedulerCore& core, const Membership& membership, const ConnectionTable& connections,
              CheckpointBridge& checkpoint, PayloadDisk& disk, std::function<void()> request_pass)
      : core_{core},
        membership_{membership},
        connections_{connections},
        checkpoint_{checkpoint},
        disk_{disk},
        request_pass_{std::move(request_pass)} {}

  /// Lets orders pass the assignments that wait for a slow disk, and warns of one that hangs.
  void tick(Time now);
  /// Sends a few batches each to a limited number of the peers that have orders.
  [[nodiscard]] bool send_some();
  /// Sends a few batches to one member, whose backlog has been written.
  [[nodiscard]] bool send_to(const Member& member);
  /// Sends as many batches as the member's connection accepts.
  [[nodiscard]] bool send_all_to(const Member& member);
  /// Sends a batch of warnings that bypasses SchedulerCore.
  void warn(MemberId client, std::vector<std::string> warnings);

 private:
  /// The reads from disk that are under way for one worker.
  struct Reads {
    Time last_progress;
    bool is_slow = false;  ///< Until this is set, the worker is sent nothing else, which bounds what is read ahead.
    DelayedAssignments assignments{};
  };

  [[nodiscard]] bool send(const Member& member, std::size_t max_batches);
  void delay_spilled(const Member& member, Orders& orders);

  SchedulerCore& core_;
  const Membership& membership_;
  const ConnectionTable& connections_;
  CheckpointBridge& checkpoint_;
  PayloadDisk& disk_;
  std::function<void()> request_pass_;

  Encoder encoder_;
  std::deque<PeerId> queue_;  // Peers that may have orders.
  std::map<PeerId, Reads> reads_;
  Time next_warning_{};
};

}  // namespace weft::detail::scheduler
