#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "common/net/event_loop.hpp"

namespace weft::detail {

/// Moves runs of bytes from one process's memory to another's, as UCX's tagged messages. UCX runs on a thread of its
/// own, where it can block without holding up a heartbeat. No memory is opened to remote reads by weft: bytes go only
/// to an address that the caller names.
class Ucx {
 public:
  /// One of UCX's transports on one device, such as rc_mlx5 on mlx5_0:1.
  struct Resource {
    std::string transport;
    std::string device;
  };

  /// Both ends give the same tag and runs of the same sizes.
  struct Order {
    bool sends;
    std::string peer;   ///< Its `address()`.
    std::uint64_t tag;  ///< The pieces count on from it.
    std::vector<Bytes> runs;
    std::function<void(const std::string& error)> done;  ///< Called on the loop, with no text for success.
  };

  /// Destroying one that is under way breaks off all transfers with its peer, and its `done` is not called. UCX may
  /// write to the runs even then, so they are of no further use.
  class Transfer {
   public:
    virtual ~Transfer() = default;
    [[nodiscard]] virtual std::uint64_t bytes_moved() const = 0;
  };

  /// Loads the library. Throws Error, saying why it cannot be had.
  [[nodiscard]] static std::unique_ptr<Ucx> open(EventLoop& loop);

  /// Every transfer must be gone.
  virtual ~Ucx() = default;

  [[nodiscard]] virtual const std::string& address() const = 0;
  [[nodiscard]] virtual const std::vector<Resource>& resources() const = 0;
  [[nodiscard]] virtual std::string version() const = 0;

  [[nodiscard]] virtual std::unique_ptr<Transfer> start(Order order) = 0;
};

}  // namespace weft::detail
