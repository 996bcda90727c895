// Replaces the C library's fsync and fdatasync, so that a test can stall the disk, or kill the program at an exact step
// of a commit.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace {

int sync_with(long call, int descriptor) {
  static std::atomic<long> count{0};
  const char* const fatal = std::getenv("DIE_AT_SYNC");
  if (fatal != nullptr && ++count == std::strtol(fatal, nullptr, 10)) ::kill(::getpid(), SIGKILL);
  while (::access("stall", F_OK) == 0) ::usleep(2000);
  return static_cast<int>(::syscall(call, descriptor));
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int fsync(int descriptor) { return sync_with(SYS_fsync, descriptor); }
extern "C" [[gnu::visibility("default")]] int fdatasync(int descriptor) { return sync_with(SYS_fdatasync, descriptor); }
