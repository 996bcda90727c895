#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <map>
#include <set>
#include <string>

#include "scheduler/core/task.hpp"

namespace weft::detail {

struct WorkerProfile {
  std::string name;
  std::string host{};
  AddressPtr address{};
  ResourceSet capacity{};
};

/// The lists that a worker can be on, so that no decision has to search them all.
enum class Roster : std::uint8_t {
  usable,
  leaving,
  idle,
  idle_for_nested,
  roomy,
  roomy_for_nested,
  spare,
  spare_nested,
  idle_gpu,
  waiting_for_gpu  ///< It may have tasks in line for its GPU, and has not been asked for them.
};
template <Roster>
struct On;

/// A client or a worker. Both submit and hold tasks; a worker also runs them.
struct Peer : Link<On<Roster::usable>>,
              Link<On<Roster::leaving>>,
              Link<On<Roster::idle>>,
              Link<On<Roster::idle_for_nested>>,
              Link<On<Roster::roomy>>,
              Link<On<Roster::roomy_for_nested>>,
              Link<On<Roster::spare>>,
              Link<On<Roster::spare_nested>>,
              Link<On<Roster::idle_gpu>>,
              Link<On<Roster::waiting_for_gpu>> {
  [[nodiscard]] bool is_jammed() const { return copies_awaited > 0 || load.full; }
  [[nodiscard]] std::int64_t idle() const {
    return is_jammed() ? 0 : static_cast<std::int64_t>(load.idle_window_end - sent);
  }
  [[nodiscard]] std::int64_t room() const {
    return is_jammed() ? 0 : static_cast<std::int64_t>(load.window_end - sent);
  }

  PeerId id{};
  bool is_worker = false;
  TaskId last_submitted{};
  absl::flat_hash_map<TaskId, std::uint32_t> holds;                   ///< Of tasks that others submitted.
  std::map<std::uint64_t, std::shared_ptr<Gathering>> partial_gangs;  ///< By their numbers.

  Orders orders;
  std::uint64_t batch = 0;  ///< Numbers `orders` among all batches.
  bool has_mail = false;
  /// Tasks whose results it is due. They are looked up as it reads, so a slow reader costs 8 bytes a task.
  std::deque<TaskId> news;
  std::deque<TaskId> relays_wanted;
  std::uint32_t relays_under_way = 0;
  std::deque<TaskId> loads_wanted;  ///< From the checkpoint.
  std::uint64_t loading_bytes = 0;
  std::uint64_t loaded_bytes = 0;  ///< Those of them that are in its mail, or have just left it.

  WorkerProfile profile;
  Time joined{};
  ResourceSet reserved;
  WorkerLoad load;
  std::uint64_t sent = 0;
  List<Task> assigned;
  std::size_t assigned_count = 0;
  std::map<std::int32_t, std::size_t> priorities;  ///< How many of the assigned have each.
  std::set<TaskId> stored;
  std::uint64_t stored_bytes = 0;
  TaskId last_handed_over{};  ///< Two places in `stored`, while it drains.
  TaskId last_found_safe{};
  std::size_t left_to_hand_over = 0;
  std::vector<Upload> uploads_owed;
  std::uint64_t tasks_finished = 0;
  std::uint64_t blames_known = 0;    ///< The version of the book that it has.
  std::uint32_t copies_awaited = 0;  ///< Values for which it stands in line. More tasks would only pile up behind them.
  std::uint32_t gang_slots = 0;      ///< Those of the members of gangs that it has.
  /// It holds a slot for the rest of its gang. Two such could block each other.
  const Task* starting_member = nullptr;
  bool earmarked = false;  ///< A gang waits for what it has.
  bool recalling = false;
  bool gpu_tasks_recalled = false;  ///< Since it was last sent one.
  bool draining = false;
  bool suspended = false;  ///< Its connection is gone, and the reason is awaited.
  bool changed = false;    ///< Since the last pass.
};

}  // namespace weft::detail
