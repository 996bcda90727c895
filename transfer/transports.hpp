#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/net/event_loop.hpp"
#include "common/net/handshake.hpp"

namespace weft::wire {
class Transport;
}

namespace weft::detail::transfer {

class Ucx;

/// The transports that this process can use for large values, and their statistics. The Fetcher and the DataServer
/// share one instance, on the network thread. A process that never calls `choose`, such as a client, uses only TCP.
class Transports {
 public:
  explicit Transports(EventLoop& loop);
  ~Transports();

  /// Sets up the transports for a worker's `--protocol`. `host` is the address of its data port. Throws Error if the
  /// protocol is unavailable. It briefly sets environment variables, so it must be called before any task runs.
  void choose(const std::string& protocol, const std::string& host, const Credentials& credentials);

  /// Returns null unless UCX is in use.
  [[nodiscard]] Ucx* ucx() const;
  /// Identifies the processes with which this one can share memory. Empty if shared memory is not in use.
  [[nodiscard]] const std::string& shm_domain() const;
  /// Moves the segments into shared-memory files on another thread, and then calls `done` on the network thread.
  void prepare_shared_memory(std::vector<Bytes> segments, std::function<void()> done);

  void count_sent(std::uint64_t bytes);
  void count_received(std::uint64_t bytes);
  void count_fallback(const std::string& source, const std::string& reason);
  void describe(wire::Transport& out) const;

  /// Stops the transports' threads. Call it after the network thread has ended and the Fetcher is destroyed.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail::transfer
