#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/net/address.hpp"
#include "common/net/event_loop.hpp"
#include "common/os/file_descriptor.hpp"

namespace weft::detail {

/// Accepts TCP connections, and keeps working through a shortage of file descriptors.
class Listener {
 public:
  struct Handlers {
    std::function<void(FileDescriptor)> accepted;
    /// Closes one connection that has not authenticated, so that such peers cannot use up the descriptors. Returns
    /// false if there is none.
    std::function<bool()> make_room;
  };

  /// Binds the first free port of the range; an empty host means every interface. Throws Error.
  Listener(EventLoop& loop, const std::string& host, PortRange ports, Handlers handlers);
  ~Listener();

  [[nodiscard]] std::uint16_t port() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Raises the soft limit on open files to the hard one.
void raise_descriptor_limit();

}  // namespace weft::detail
