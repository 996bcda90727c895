#pragma once

#include <memory>

#include "worker/exec/keeper_protocol.hpp"

namespace weft::detail::external {

/// A small process that runs one command at a time, and ends all that the command started when it is told to, or when
/// this process dies in any way. It is this program again, stopped before its initializers.
class Keeper {
 public:
  /// Gives the errand to an idle keeper, or else to a new one. Throws Error.
  [[nodiscard]] static std::unique_ptr<Keeper> entrust(const Errand& errand);
  /// Keeps one that has given its verdict for a later errand.
  static void put_by(std::unique_ptr<Keeper> keeper);

  Keeper();
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  /// Kills its command, and waits for that.
  ~Keeper();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Readable once there is a verdict.
  [[nodiscard]] int socket() const { return socket_.get(); }
  /// The command's processes get SIGTERM, and half a second later SIGKILL. No errand may follow.
  void call_off() const;
  /// Waits for it. Throws Error if the keeper has died.
  [[nodiscard]] Verdict verdict();

 private:
  FileDescriptor socket_;
  pid_t pid_ = 0;
};

}  // namespace weft::detail::external
