#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/net/event_loop.hpp"
#include "common/os/file_descriptor.hpp"
#include "scheduler/checkpoint/files.hpp"

namespace weft::detail::checkpoint {

struct LeaseTimes {
  Duration beat = std::chrono::seconds{2};
  Duration silence = std::chrono::seconds{15};  ///< An owner on another node is taken for dead after this.
};

/// The right to write a checkpoint. Kernel locks cannot give it: Lustre may be mounted without them or with ones that
/// only one node sees, and NFS keeps those of a dead node. So the owner makes a file, and keeps changing it.
class Lease {
 public:
  /// Waits as long as it takes to tell whether an earlier owner lives. Throws Error, naming it, if it does.
  explicit Lease(Paths paths, LeaseTimes times = {});
  ~Lease();

  /// Comes before each write, since a process that was frozen may have been taken for dead. Throws Trouble if so.
  void confirm();
  /// Whether the last owner was given up for its silence, so that its kernel locks may still be there.
  [[nodiscard]] bool was_taken_from_afar() const { return taken_from_afar_; }

  /// "process 12 on cn1 (Slurm job 3)", if the checkpoint has an owner, living or not.
  [[nodiscard]] static std::optional<std::string> owner_of(const Paths& paths);

 private:
  [[nodiscard]] bool create(const std::string& path);
  [[nodiscard]] bool take_over();
  /// False if the lock has gone meanwhile.
  [[nodiscard]] bool outwait(const std::string& text);
  void beat();
  void keep_beating();
  void check_ownership();
  [[nodiscard]] std::string text_now() const;

  Paths paths_;
  LeaseTimes times_;
  std::string token_;
  std::string identity_;
  FileDescriptor file_;
  bool taken_from_afar_ = false;

  std::mutex mutex_;
  std::chrono::system_clock::time_point last_beat_;
  EventLoop loop_;
  Timer timer_;
};

}  // namespace weft::detail::checkpoint
