#pragma once

#include <memory>

#include <weft/error.hpp>

#include "worker/exec/subreaper_protocol.hpp"

namespace weft::detail::exec {

/// A subreaper has died, or could not be given its command.
class SubreaperLost : public Error {
 public:
  using Error::Error;
};

/// A handle to a subreaper: a small child process that runs one command at a time. It kills every process that the
/// command started, on request or when this process dies in any way. The child is this same program, which enters
/// subreaper_main.cpp before its own initializers run.
class Subreaper {
 public:
  /// Sends the request to an idle subreaper, or else to a new one, and returns that subreaper. Throws Error.
  [[nodiscard]] static std::unique_ptr<Subreaper> submit(const CommandRequest& request);
  /// Keeps a subreaper whose command has ended, for a later request.
  static void return_to_pool(std::unique_ptr<Subreaper> subreaper);
  /// Ends the subreapers that wait for a request.
  static void clear_pool();

  Subreaper();
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  /// Kills the running command, if any, and waits for the subreaper to exit.
  ~Subreaper();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Becomes readable when the command's status has arrived.
  [[nodiscard]] int socket() const { return socket_.get(); }
  /// Sends SIGTERM to the command's processes, and SIGKILL half a second later. The subreaper accepts no request
  /// afterwards.
  void terminate_command() const;
  /// Waits for the command's status. Throws SubreaperLost if the subreaper has died.
  [[nodiscard]] CommandStatus outcome();

 private:
  FileDescriptor socket_;
  pid_t pid_ = 0;
};

}  // namespace weft::detail::exec
