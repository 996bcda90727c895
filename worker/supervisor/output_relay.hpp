#pragma once

#include <unistd.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail {

/// Passes what workers write on to this process's standard output and error, all of it, and keeps the end of it for
/// the dashboard. Each stream has a thread of its own, so a reader that stalls holds up only the tasks that print to
/// it. The pipes outlast a worker process, so its last words are never lost.
class OutputRelay {
 public:
  /// `news` is called on those threads, once for each `take`, when there is something to take. Throws Error.
  OutputRelay(const std::vector<std::string>& workers, std::function<void()> news);
  /// Passes on what is left. What a stalled reader does not take goes to a file, which the log names.
  ~OutputRelay();

  /// The worker's descriptors 1 and 2, for `Command::descriptors`.
  [[nodiscard]] std::map<int, int> descriptors_for(const std::string& worker) const;

  /// The end of what each worker has written since the last call.
  [[nodiscard]] std::map<std::string, std::string> take();

  /// Waits until all that has been written so far is passed on, or a reader takes nothing for `patience`. Any thread
  /// may call it.
  void flush(Duration patience) const;

 private:
  struct Tails;
  class Channel;

  // A thread that is stuck in a write is left behind with its share of these.
  std::shared_ptr<Tails> tails_;
  std::vector<std::shared_ptr<Channel>> channels_;
  pid_t owner_ = ::getpid();
};

}  // namespace weft::detail
