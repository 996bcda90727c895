#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>

namespace weft::detail::launch {

/// Makes setups safe for workers that share a process, and therefore the globals that setups write. The workers run
/// each setup one at a time, and none goes on to later tasks until all have run it.
class SetupBarrier {
 public:
  explicit SetupBarrier(std::size_t workers) : workers_{workers} {}

  /// Runs one worker's next setup, which returns whether it has succeeded, and then waits for the other workers. A
  /// worker whose setup has failed runs no later one, so it is not waited for again.
  void run(const std::function<bool()>& setup);
  /// Ends all waits for other workers, now and later.
  void close();

 private:
  void await_turn(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t workers_;
  std::size_t waiting_ = 0;
  std::uint64_t round_ = 0;
  bool is_running_ = false;
  bool has_warned_ = false;
  bool closed_ = false;
};

}  // namespace weft::detail::launch
