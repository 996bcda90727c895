#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/os/file_descriptor.hpp"
#include "scheduler/checkpoint/files.hpp"

namespace weft::detail::checkpoint {

struct LeaseTimes {
  Duration renewal_interval = std::chrono::seconds{2};  ///< How often the owner rewrites the lock file.
  Duration timeout = std::chrono::seconds{15};          ///< An owner on another node is presumed dead after this long.
};

/// The exclusive right to write a checkpoint. Kernel locks are not enough for that: Lustre may be mounted without them,
/// or with locks that only one node sees, and NFS keeps the locks of a dead node. So the owner creates a lock file, and
/// a thread keeps renewing the time in it.
class Lease {
 public:
  /// Waits until it is known whether an earlier owner is alive. If so, throws an Error that names that owner.
  explicit Lease(Paths paths, LeaseTimes times = {});
  ~Lease();

  /// Call it before each write, because a process that was frozen may have lost the lease. Throws StorageError if so.
  void confirm();
  /// Whether the last owner was presumed dead after a timeout, in which case its kernel locks may still be held.
  [[nodiscard]] bool was_taken_after_timeout() const { return taken_after_timeout_; }

  /// "process 12 on cn1 (Slurm job 3)", if the checkpoint has a lock file, even that of a dead process.
  [[nodiscard]] static std::optional<std::string> owner_of(const Paths& paths);

 private:
  [[nodiscard]] bool create(const std::string& path);
  [[nodiscard]] bool take_over();
  /// Waits until the owner that wrote `text` counts as dead. Returns false if the lock file is removed meanwhile, and
  /// throws Error if the owner is alive.
  [[nodiscard]] bool await_owner_death(const std::string& text);
  void renew();
  void renew_periodically();
  void check_ownership();
  [[nodiscard]] std::string lock_text() const;

  Paths paths_;
  LeaseTimes times_;
  std::string token_;
  std::string identity_;  // The lock file's text, without the time of the last renewal.
  FileDescriptor file_;
  bool taken_after_timeout_ = false;

  std::mutex mutex_;  // Guards renewals and their time.
  std::chrono::system_clock::time_point last_renewal_;
  EventLoop loop_;
  Timer timer_;
};

}  // namespace weft::detail::checkpoint
