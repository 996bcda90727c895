#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/net/event_loop.hpp"

namespace weft::detail::transfer {

/// Copies segments of memory from one process to another, as UCX tagged messages. UCX runs on its own thread, where it
/// can block without delaying a heartbeat. weft exposes no memory to remote reads: bytes go only to an address that the
/// caller names. The segments may lie in any memory, and the amount that is pinned is bounded.
class Ucx {
 public:
  /// One of UCX's transports on one device, such as rc_mlx5 on mlx5_0:1.
  struct Resource {
    std::string transport;
    std::string device;
  };

  /// One end of a transfer. Both ends must give the same tag, and segments of the same sizes.
  struct TransferSpec {
    bool sends;
    std::string peer;   ///< The `address()` of the other end.
    std::uint64_t tag;  ///< The tag of the first chunk. Later chunks count up from it.
    std::vector<Bytes> segments;
    std::function<void(const std::string& error)> done;  ///< Called on the event loop. `error` is empty on success.
  };

  /// A handle to a transfer. Destroying it before the transfer ends aborts all transfers with that peer, and its `done`
  /// is not called. UCX may still write to the segments afterwards, so they must not be reused.
  class Transfer {
   public:
    virtual ~Transfer() = default;
    [[nodiscard]] virtual std::uint64_t bytes_moved() const = 0;
    /// Whether it waits for its turn behind other transfers of this process, through no fault of its peer.
    [[nodiscard]] virtual bool is_queued() const = 0;
  };

  /// Loads the library and starts its thread. Throws Error, with the reason why UCX is unavailable.
  [[nodiscard]] static std::unique_ptr<Ucx> open(EventLoop& loop);

  /// Every Transfer must have been destroyed first.
  virtual ~Ucx() = default;

  [[nodiscard]] virtual const std::string& address() const = 0;
  [[nodiscard]] virtual const std::vector<Resource>& resources() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;

  [[nodiscard]] virtual std::unique_ptr<Transfer> start(TransferSpec spec) = 0;

  /// Drops UCX's registrations of bytes that have been given other pages. UCX notices such a change by itself, but just
  /// before it happens, so a transfer at that moment would leave the old pages in its cache. Any thread may call this.
  virtual void invalidate_registrations(const Bytes& bytes) = 0;
};

}  // namespace weft::detail::transfer
