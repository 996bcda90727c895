#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/e2e/support/program.hpp"
#include "tests/support/catch_main.hpp"

namespace {

// XGBoost listens on every interface, so the tests move to a network namespace with only loopback, where that is
// allowed.
void enter_loopback_namespace() {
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
  enter_loopback_namespace();
  return run_tests(argc, argv);
}
