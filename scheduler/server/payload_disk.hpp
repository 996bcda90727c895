#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/memory/spilled_value.hpp"
#include "common/protocol/messages.hpp"
#include "scheduler/server/io_thread.hpp"

namespace weft::detail::scheduler {

/// Does the I/O of the core's PayloadStore, in the same kind of files as a worker spills to. It must outlive the core.
class PayloadDisk {
 public:
  /// An empty `local_directory` means the node's scratch disk. Nothing is touched before the first write.
  PayloadDisk(EventLoop& loop, std::string local_directory);
  PayloadDisk(const PayloadDisk&) = delete;
  PayloadDisk& operator=(const PayloadDisk&) = delete;
  ~PayloadDisk() { remove_files(); }

  /// Calls `done` on the loop, with the spilled forms and any error.
  void write(std::vector<SpillItem> batch, std::function<void(std::vector<SpillItem>, const std::string&)> done);
  [[nodiscard]] bool has_spilled_arguments(const Orders& orders) const;
  /// Reads the spilled arguments in the orders, and calls `done` on the loop. A task whose arguments cannot be read is
  /// stopped by the same orders.
  void read(Orders orders, std::function<void(Orders&)> done);
  /// For a scheduler that is ending. It waits only briefly for the disk.
  void remove_files();

 private:
  struct Files;
  template <class Data>
  struct Job;

  std::shared_ptr<Files> files_;
  bool has_written_ = false;
  IoThread writer_;
  IoThread reader_;
};

}  // namespace weft::detail::scheduler
