#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/e2e/support/program.hpp"
#include "tests/support/catch_main.hpp"

namespace {

// XGBoost's members listen on every interface, so where it is allowed they get a network with only loopback.
void leave_the_network() {
  if (::unshare(CLONE_NEWNET) != 0) return;
  const int socket = ::socket(AF_INET, SOCK_DGRAM, 0);
  ifreq loopback{{"lo"}, {}};
  loopback.ifr_flags = IFF_UP;
  ::ioctl(socket, SIOCSIFFLAGS, &loopback);
  ::close(socket);
}

}  // namespace

int main(int argc, char** argv) {
  e2e::enter(argc, argv);
  e2e::clean_environment();
  leave_the_network();
  return run_tests(argc, argv);
}
