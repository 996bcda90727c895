#include "tests/e2e/memory/disk.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include <weft/weft.hpp>

namespace e2e::disk {
namespace {

struct Hang {
  Tally stuck;
  Tally gate;
};

std::atomic<std::uint64_t> bytes_left{UINT64_MAX};
std::atomic<const Hang*> planned_hang{nullptr};
std::atomic<long> call_count{0};

ssize_t write_runs(int file, const iovec* runs, int count, off_t offset) {
  ++call_count;
  if (const Hang* plan = planned_hang; plan != nullptr && plan->gate.count() == 0) {
    plan->stuck.add();
    plan->gate.await();
  }
  const std::uint64_t left = bytes_left;
  int fitting = 0;
  for (std::uint64_t bytes = 0; fitting < count && (bytes += runs[fitting].iov_len) <= left;) ++fitting;
  if (left == 0) {
    errno = ENOSPC;
    return -1;
  }
  const ssize_t written = fitting > 0 ? ::syscall(SYS_pwritev, file, runs, fitting, offset, 0)
                                      : ::pwrite(file, runs->iov_base, left, offset);
  if (written > 0) bytes_left -= static_cast<std::uint64_t>(written);
  return written;
}

}  // namespace

void fill_after(std::uint64_t bytes) { bytes_left = bytes; }
WEFT_TASK(fill_after);

void hang(const Tally& stuck, const Tally& gate) {
  static const Hang plan{stuck, gate};
  planned_hang = &plan;
}
WEFT_TASK(hang);

long calls() { return call_count; }
WEFT_TASK(calls);

}  // namespace e2e::disk

// By other names in C++, so that they do not clash with the library's declarations.
[[gnu::visibility("default")]] ssize_t own_pwritev(int file, const iovec* runs, int count, off_t offset) asm("pwritev");
[[gnu::visibility("default")]] ssize_t own_pread(int file, void* to, std::size_t size, off_t offset) asm("pread");

ssize_t own_pwritev(int file, const iovec* runs, int count, off_t offset) {
  return e2e::disk::write_runs(file, runs, count, offset);
}

ssize_t own_pread(int file, void* to, std::size_t size, off_t offset) {
  ++e2e::disk::call_count;
  return ::syscall(SYS_pread64, file, to, size, offset);
}
