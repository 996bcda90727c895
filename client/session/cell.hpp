#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "common/containers/list.hpp"
#include "common/protocol/messages.hpp"

namespace weft::detail {

class Ledger;
struct Cell;
struct Job;
struct Watcher;

/// A value up to this size is not worth spilling.
inline constexpr std::size_t light_value_limit = 256;

class Observer {
 public:
  /// The watcher's cell has settled. This must not change any cell.
  virtual void notice(Watcher& watcher) = 0;

 protected:
  ~Observer() = default;
};

/// One observer's interest in one cell, which the observer keeps a reference to.
struct Watcher : Link<> {
  Cell* cell = nullptr;
  Observer* observer = nullptr;
  bool needs_value = false;  ///< Otherwise it is enough that the task is done.
};

/// This process's record of one task and its outcome. A future is a reference to one.
/// Only `references` and `state` may be read without the session's lock, and what `ready` or `failed` publishes.
struct Cell {
  enum class State : std::uint8_t {
    pending,
    remote,    ///< Done, with a large value that lies elsewhere.
    cached,    ///< A client has fetched it, and drops it once it is read.
    resident,  ///< In a worker's memory, from which it may be spilled.
    spilled,   ///< On a worker's disk. The value has its size, but must be read back before it is used.
    ready,     ///< In memory for good.
    failed,
  };
  enum class Fetch : std::uint8_t { none, queued, flying, asked_scheduler };

  /// What a plain small value does without.
  struct Extra {
    FailurePtr failure;
    std::vector<Cell*> futures;  ///< References to those inside the value.
    /// Those of earlier computations of the value, which a reader may still be decoding.
    std::vector<std::vector<Cell*>> earlier_futures;
    PeerId holder{};
    PeerId fetching_from{};
    AddressPtr address;
    std::uint64_t size = 0;
    std::uint64_t fetching_size = 0;
  };

  explicit Cell(Ledger& owner) : ledger{&owner} {}

  [[nodiscard]] State current() const { return state.load(std::memory_order_acquire); }
  [[nodiscard]] bool settled(bool needs_value) const {
    return current() > (needs_value ? State::remote : State::pending);
  }
  [[nodiscard]] bool has_value() const { return settled(true) && current() != State::failed; }
  [[nodiscard]] bool named() const { return id != TaskId::none; }
  [[nodiscard]] std::span<Cell* const> futures() const {
    return extra ? std::span{extra->futures} : std::span<Cell*>{};
  }
  Extra& more() { return *(extra ? extra : extra = std::make_unique<Extra>()); }

  std::atomic<std::uint32_t> references{0};
  std::atomic<State> state{State::pending};
  Fetch fetch = Fetch::none;
  bool held : 1 = false;        ///< The scheduler counts this process among the task's holders.
  bool stored : 1 = false;      ///< It counts on this worker for a copy of the value.
  bool demanded : 1 = false;    ///< Fetch the value as soon as there is one.
  bool urgent : 1 = false;      ///< More than a queued task is waiting for it.
  bool being_read : 1 = false;  ///< From disk.
  bool keeping : 1 = false;     ///< It holds a reference to itself until the value is here.
  TaskId id{};                  ///< None until the scheduler is told of it.
  TaskPath path{};              ///< For a child of a task in this process.
  std::uint64_t finish_order = 0;
  Ledger* ledger;
  Job* job = nullptr;  ///< On the worker that runs it.
  List<Watcher> watchers;
  Value value;
  std::unique_ptr<Extra> extra;
};

}  // namespace weft::detail
