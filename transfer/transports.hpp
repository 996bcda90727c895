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

namespace weft::detail {

class Ucx;

/// The ways by which this process moves large values. Its fetcher and its data port share them, on the network thread.
/// A process that never chooses, as a client does not, has TCP alone.
class Transports {
 public:
  explicit Transports(EventLoop& loop);
  ~Transports();

  /// A worker's `--protocol`, and the address of its data port. Throws Error if the protocol cannot be had.
  /// It sets variables for a moment, so it comes before any task.
  void choose(const std::string& protocol, const std::string& host, const Credentials& credentials);

  /// Null unless it is in use.
  [[nodiscard]] Ucx* ucx() const;
  /// Empty unless this process shares memory with others.
  [[nodiscard]] const std::string& shm_domain() const;
  /// Moves the runs that can be lent into files, on another thread, and then calls `done` on the network thread.
  void prepare_loans(std::vector<Bytes> runs, std::function<void()> done);

  void count_sent(std::uint64_t bytes);
  void count_received(std::uint64_t bytes);
  void count_fallback(const std::string& source, const std::string& reason);
  void describe(wire::Transport& out) const;

  /// Once the network thread has ended and the fetcher is gone.
  void close();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::detail
