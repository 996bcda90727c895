#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <weft/detail/runtime.hpp>

#include "common/containers/list.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail {

class Session;

namespace client {

struct Watcher;

/// A value of at most this many bytes is too small to be worth spilling.
inline constexpr std::size_t tiny_value_limit = 256;

/// Is notified when a future that it watches settles.
class Observer {
 public:
  /// Called while the future is being updated, so an implementation must not change any FutureState.
  virtual void on_settled(Watcher& watcher) = 0;

 protected:
  ~Observer() = default;
};

/// One observer's subscription to one future. The observer must keep a reference to the future while it watches.
struct Watcher : Link<> {
  FutureState* future = nullptr;
  Observer* observer = nullptr;
  bool needs_value = false;  ///< Whether the value must be in this process. Otherwise the task need only be done.
};

/// The base of whatever computes a future's value in this process. The client library only asks whether there is one.
struct Producer {};

}  // namespace client

/// This process's record of one task and its outcome. Every weft::Future is a counted reference to one.
///
/// The session's lock guards it. Without the lock, a thread may use `references` and `status()`, and may read the
/// outcome once the status is `ready` or `failed`, which are final.
struct FutureState {
  /// The order matters: every status after `remote` means that the outcome is in this process. Clients and
  /// workers share one status, although each uses only some, so that one atomic load tells whether a value can be read.
  enum class Status : std::uint8_t {
    pending,
    remote,    ///< The task is done, and its large value is in another process.
    cached,    ///< A client has fetched the value, and drops it once the program has read it.
    resident,  ///< The value is in a worker's memory, and may be spilled.
    spilled,   ///< The value is on a worker's disk. `value` has the right size, but must be read back before use.
    ready,     ///< The value stays in memory for as long as this state exists.
    failed,
  };
  /// How far the fetch of a `remote` value has come.
  enum class Fetch : std::uint8_t { none, queued, in_flight, asked_scheduler };

  /// Fields that a successful task with a small, plain value never needs. They are allocated on first use.
  struct Extra {
    FailurePtr failure;
    std::vector<FutureState*> futures;  ///< References to the futures inside the value.
    /// The futures inside earlier computations of the value, which a reader may still be decoding.
    std::vector<std::vector<FutureState*>> earlier_futures;
    // Where a `remote` value is, according to the scheduler's latest message.
    PeerId source{};
    AddressPtr address;
    std::uint64_t size = 0;
    // The source and size at the time when the fetch in flight began.
    PeerId fetching_from{};
    std::uint64_t fetching_size = 0;
  };

  explicit FutureState(Session* owner) : session{owner} {}

  [[nodiscard]] Status status() const { return atomic_status.load(std::memory_order_acquire); }
  void set_status(Status next) { atomic_status.store(next, std::memory_order_release); }
  /// Whether the task has ended and, with `needs_value`, its value or failure is in this process.
  [[nodiscard]] bool settled(bool needs_value) const {
    return status() > (needs_value ? Status::remote : Status::pending);
  }
  [[nodiscard]] bool failed() const { return status() == Status::failed; }
  [[nodiscard]] bool has_value() const { return settled(true) && !failed(); }
  [[nodiscard]] bool has_id() const { return id != TaskId::none; }
  [[nodiscard]] bool is_referenced() const { return references.load(std::memory_order_relaxed) != 0; }
  /// The futures inside the value.
  [[nodiscard]] std::span<FutureState* const> futures() const {
    return extra ? std::span{extra->futures} : std::span<FutureState*>{};
  }
  Extra& ensure_extra() { return *(extra ? extra : extra = std::make_unique<Extra>()); }

  std::atomic<std::uint32_t> references{0};
  std::atomic<Status> atomic_status{Status::pending};
  Fetch fetch = Fetch::none;
  bool held : 1 = false;         ///< The scheduler counts this process among the task's holders, and notifies it.
  bool stored : 1 = false;       ///< The scheduler relies on this worker for a replica of the value.
  bool demanded : 1 = false;     ///< The value is to be fetched as soon as it exists.
  bool urgent : 1 = false;       ///< The demand is more than a prefetch for a queued task.
  bool being_read : 1 = false;   ///< A thread is reading the spilled value back from disk.
  bool replicating : 1 = false;  ///< The state holds a reference to itself until an ordered replica has arrived.
  /// It is the answer of an event, a queue or a variable, which any task may bring about, even one yet to start.
  bool awaits_any_task : 1 = false;
  TaskId id{};      ///< None until the task is reported to the scheduler.
  TaskPath path{};  ///< Set only for a child of a task in this process.
  /// The position of this future among those of the process, in the order of their settling. Zero while pending.
  std::uint64_t finish_order = 0;
  Session* session;                      ///< Null in the simulator and in unit tests.
  client::Producer* producer = nullptr;  ///< Set on the worker that runs the task. It keeps this state alive.
  List<client::Watcher> watchers;
  Value value;
  std::unique_ptr<Extra> extra;
};

}  // namespace weft::detail
