#include "worker/supervisor/control_block.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include <weft/error.hpp>

#include "common/os/limits.hpp"

namespace weft::detail::supervisor {
namespace {

FileDescriptor new_memory() {
  constexpr unsigned close_on_exec = 1;  // Old C libraries have neither MFD_CLOEXEC nor memfd_create.
  FileDescriptor memory{static_cast<int>(::syscall(SYS_memfd_create, "weft-control-block", close_on_exec))};
  if (!memory || ::ftruncate(memory.get(), sizeof(ControlBlock)) != 0) {
    throw Error{"cannot make memory to share with a worker: " + error_text(errno)};
  }
  return memory;
}

}  // namespace

SharedControlBlock::SharedControlBlock() : SharedControlBlock{new_memory()} {}

SharedControlBlock::SharedControlBlock(FileDescriptor descriptor) : descriptor_{std::move(descriptor)} {
  struct stat status {};
  if (::fstat(descriptor_.get(), &status) != 0 || status.st_size != sizeof(ControlBlock)) {
    throw Error{fmt::format(
        "{} is set, but not by a supervisor of this release of weft. Unset it, or start the worker with the `weft` "
        "command that the program was built with.",
        worker_variable)};
  }
  ::fcntl(descriptor_.get(), F_SETFD, FD_CLOEXEC);
  void* start = ::mmap(nullptr, sizeof(ControlBlock), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.get(), 0);
  if (start == MAP_FAILED) throw Error{"cannot map the memory that is shared with a worker: " + error_text(errno)};
  block_ = static_cast<ControlBlock*>(start);
}

SharedControlBlock::~SharedControlBlock() { ::munmap(block_, sizeof(ControlBlock)); }

}  // namespace weft::detail::supervisor
