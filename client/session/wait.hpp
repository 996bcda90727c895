#pragma once

#include <vector>

#include <weft/detail/runtime.hpp>

#include "client/session/cell.hpp"

namespace weft::detail {

class Sleeper {
 public:
  virtual void rouse() = 0;

 protected:
  ~Sleeper() = default;
};

/// A thread's wait for the next of some cells to settle. It is made, changed and destroyed under the session's lock,
/// and its owner keeps references to the cells that it has not yet taken.
class Wait final : public Observer {
 public:
  struct Settled {
    Cell* cell;
    std::size_t position;  ///< Among all that were added.
  };

  Wait() = default;
  Wait(Cell& cell, bool needs_value);
  Wait(const Wait&) = delete;
  Wait& operator=(const Wait&) = delete;
  ~Wait();

  /// Waits for these to be done too. Those that are done already come in the order in which they finished.
  void add(Cells cells);

  [[nodiscard]] bool satisfied() const { return taken_ < settled_.size(); }
  /// The next cell that has settled.
  [[nodiscard]] Settled take();
  /// Stops waiting, and returns the cells that have not been taken.
  [[nodiscard]] std::vector<Cell*> take_all();

  [[nodiscard]] std::size_t pending_count() const { return pending_count_; }
  /// At most `limit` of the cells that have not settled.
  [[nodiscard]] std::vector<Cell*> pending(std::size_t limit) const;

  Sleeper* sleeper = nullptr;

 private:
  struct Entry : Watcher {
    std::size_t position;
  };

  void make_room(std::size_t more);
  void watch(Cell& cell, bool needs_value, std::size_t position);
  void notice(Watcher& watcher) override;

  std::vector<Entry> watchers_;  // Those that are not linked are spent.
  std::size_t pending_count_ = 0;
  std::size_t added_ = 0;
  std::vector<Settled> settled_;
  std::size_t taken_ = 0;
};

}  // namespace weft::detail
