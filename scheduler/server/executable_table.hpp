#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "scheduler/cluster/commands.hpp"
#include "scheduler/server/io_thread.hpp"

namespace weft::detail::scheduler {

/// Keeps the executables of the current run and of queued clients available, even if they are rebuilt meanwhile. They
/// often lie in a home folder on the network, so each call only queues its work for another thread.
class ExecutableTable {
 public:
  explicit ExecutableTable(EventLoop& loop);
  ExecutableTable(const ExecutableTable&) = delete;
  ExecutableTable& operator=(const ExecutableTable&) = delete;
  ~ExecutableTable() { close(); }

  void hold(MemberId client, const std::string& path);
  void release(MemberId client);
  /// Makes the client's executable the current one. A run of the same build as the last keeps the same file.
  void begin_run(const BeginRun& run);
  /// Pins the current executable, and calls `done` on the loop with the path that workers are to run, if there is one.
  void pin_current(std::function<void(const std::optional<std::string>&)> done);
  /// Removes the link that `pin_current` made. It waits only briefly for that.
  void close();

 private:
  struct Programs;

  std::shared_ptr<Programs> programs_;
  std::set<MemberId> held_;
  bool is_used_ = false;  // A cluster that pins nothing needs no thread.
  IoThread io_;
};

}  // namespace weft::detail::scheduler
