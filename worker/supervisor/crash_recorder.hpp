#pragma once

#include <memory>

#include "worker/supervisor/board.hpp"

namespace weft::detail {

/// From now on, a fatal signal or a call of exit() writes to the board which task did it, and from where.
void record_crashes(Board& board);

/// While it lives, crashes of the calling thread are charged to what `slot` shows, a stack overflow included.
class CrashScope {
 public:
  explicit CrashScope(const Board::Slot& slot);
  CrashScope(const CrashScope&) = delete;
  CrashScope& operator=(const CrashScope&) = delete;
  ~CrashScope();

 private:
  std::unique_ptr<char[]> signal_stack_;
};

}  // namespace weft::detail
