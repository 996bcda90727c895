#include "worker/supervisor/board.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>

#include <weft/error.hpp>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

FileDescriptor new_memory() {
  constexpr unsigned close_on_exec = 1;  // Old C libraries have neither MFD_CLOEXEC nor the wrapper.
  FileDescriptor memory{static_cast<int>(::syscall(SYS_memfd_create, "weft-board", close_on_exec))};
  if (!memory || ::ftruncate(memory.get(), sizeof(Board)) != 0) {
    throw Error{"cannot make memory to share with a worker: " + error_text(errno)};
  }
  return memory;
}

}  // namespace

SharedBoard::SharedBoard() : SharedBoard{new_memory()} {}

SharedBoard::SharedBoard(FileDescriptor descriptor) : descriptor_{std::move(descriptor)} {
  struct stat about {};
  if (::fstat(descriptor_.get(), &about) != 0 || about.st_size != sizeof(Board)) {
    throw Error{fmt::format(
        "{} is set, but not by a supervisor of this release of weft. Unset it, or start the worker with the `weft` "
        "command that the program was built with.",
        worker_variable)};
  }
  ::fcntl(descriptor_.get(), F_SETFD, FD_CLOEXEC);
  void* start = ::mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_.get(), 0);
  if (start == MAP_FAILED) throw Error{"cannot map the memory that is shared with a worker: " + error_text(errno)};
  board_ = static_cast<Board*>(start);
}

SharedBoard::~SharedBoard() { ::munmap(board_, sizeof(Board)); }

}  // namespace weft::detail
