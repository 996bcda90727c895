#include "worker/profiler/thread_snapshot.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::profiler {
namespace {

// A function may keep registers in this many bytes below the stack pointer.
constexpr std::uintptr_t red_zone = 128;

std::string thread_file(pid_t thread, const char* name) {
  return read_system_file(fmt::format("/proc/self/task/{}/{}", thread, name));
}

}  // namespace

OwnMemory::OwnMemory() : file_{::open("/proc/self/mem", O_RDONLY | O_CLOEXEC)} {
  if (!file_ || thread_file(own_thread_id(), "syscall").empty()) {
    throw Error{fmt::format(
        "the worker cannot read /proc/self/mem and /proc/self/task/*/syscall: {}. The kernel refuses that to a "
        "program that is setuid, setgid or not readable, and some sandboxes lack those files.",
        error_text(errno))};
  }
}

// The system call is made directly, so that no sanitizer intercepts it.
std::size_t OwnMemory::read(std::uintptr_t address, std::span<unsigned char> into) const {
  const long size = ::syscall(SYS_pread64, file_.get(), into.data(), into.size(), address);
  return size > 0 ? static_cast<std::size_t>(size) : 0;
}

void ThreadSnapshot::copy_stack(const OwnMemory& memory) {
  stack_start = stack_pointer - red_zone;
  stack_size = memory.read(stack_start, stack);
}

// The file says "running", or has the system call with its arguments, and then the stack pointer and the program
// counter. It is read again after the copy, which is of no use if the thread has moved meanwhile.
ThreadState inspect_thread(pid_t thread, const OwnMemory& memory, ThreadSnapshot& snapshot) {
  std::string state = thread_file(thread, "syscall");
  for (int tries = 0; tries < 3; ++tries) {
    if (state.empty()) return ThreadState::gone;
    const std::vector<std::string> words = split(state, ' ');
    if (words.size() < 3) break;
    snapshot.stack_pointer = std::strtoull(words[words.size() - 2].c_str(), nullptr, 16);
    snapshot.program_counter = std::strtoull(words.back().c_str(), nullptr, 16);
    if (snapshot.stack_pointer == 0) return ThreadState::gone;
    snapshot.register_count = 0;
    snapshot.copy_stack(memory);
    snapshot.activity = RegisteredThread::activity_of(thread);
    if (const std::string before = std::exchange(state, thread_file(thread, "syscall")); before == state)
      return ThreadState::blocked;
  }
  return ThreadState::running;
}

std::vector<pid_t> own_thread_ids() {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{"/proc/self/task", error}, end; entry != end; entry.increment(error)) {
    if (const auto id = whole_integer<pid_t>(entry->path().filename().string())) ids.push_back(*id);
  }
  return ids;
}

std::string name_of_thread(pid_t thread) { return std::string{trimmed(thread_file(thread, "comm"))}; }

bool blocks_signal(pid_t thread, int signal) {
  constexpr std::string_view key = "\nSigBlk:";
  const std::string status = thread_file(thread, "status");
  const std::size_t at = status.find(key);
  return at == status.npos || (std::strtoull(status.c_str() + at + key.size(), nullptr, 16) >> (signal - 1) & 1) != 0;
}

}  // namespace weft::detail::profiler
