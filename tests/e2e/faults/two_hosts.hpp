#pragma once

#include <functional>
#include <string>

#include "common/os/file_descriptor.hpp"
#include "tests/e2e/by_hand/process.hpp"

namespace e2e {

/// Two new network namespaces, near and far, joined by one cable and without a default route. While this lives, the
/// calling thread, and the threads and processes that it starts, are on the near host.
class TwoHosts {
 public:
  /// False, after a message that the case is skipped, where namespaces cannot be made.
  [[nodiscard]] static bool possible();

  enum class Family { ipv4, ipv6 };
  explicit TwoHosts(Family family = Family::ipv4);
  ~TwoHosts();

  [[nodiscard]] const std::string& near_address() const { return near_address_; }

  /// Processes that `action` starts are on the far host.
  void on_far_host(const std::function<void()>& action) const;

  /// Connects or cuts the link. While it is cut, packets vanish and neither end of a connection is told.
  void plug_cable(bool in) const;

  /// Counts the packets that reach this port of the far host, and accepts or drops them as `verdict` says.
  void watch_far_port(int port, const std::string& verdict) const;
  [[nodiscard]] long watched_packets() const;

 private:
  weft::detail::FileDescriptor home_;
  weft::detail::FileDescriptor far_;
  weft::detail::FileDescriptor near_;
  std::string near_address_;
};

}  // namespace e2e
