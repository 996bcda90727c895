// Between clone and exec the child runs in our memory, beside the user's other threads. So the parent prepares
// everything, and the child makes raw system calls only: no allocation, no lock, no sanitizer's hook.

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <memory>
#include <weft/error.hpp>

#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/limits.hpp"
#include "common/os/process.hpp"

// glibc's other name for clone. ThreadSanitizer takes over the usual one, and vfork, and treats both as fork.
extern "C" int weft_clone(int (*function)(void*), void* stack, int flags, void* argument, ...) __asm__("__clone");

#define WEFT_IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

namespace weft::detail {
namespace {

// Old headers lack the name; the number is the same on x86, Arm and POWER.
constexpr long close_range_call = 436;
constexpr std::string_view descriptor_folder = "/proc/self/fd/";
using KernelSignalSet = std::uint64_t;

struct Move {
  int from;
  int to;
};

enum class Step { none, process_group, folder, descriptors, exec };

struct Plan {
  const char* program;
  char* const* arguments;
  char* const* environment;
  const char* folder;
  bool own_process_group;
  pid_t parent;  ///< The process whose end is to kill the child, or 0.
  const Move* moves;
  std::size_t move_count;
  const int* kept;  ///< The descriptors that stay open: ascending, and all above 2.
  std::size_t kept_count;
  long descriptor_limit;

  Step failed_step = Step::none;
  int error = 0;
};

WEFT_IN_CHILD void close_unless_kept(const Plan& plan, int descriptor) {
  for (std::size_t i = 0; i < plan.kept_count; ++i) {
    if (plan.kept[i] == descriptor) return;
  }
  if (descriptor > 2) ::syscall(SYS_close, descriptor);
}

WEFT_IN_CHILD bool close_by_ranges(const Plan& plan) {
  unsigned first = 3;
  for (std::size_t i = 0; i < plan.kept_count; ++i) {
    const auto kept = static_cast<unsigned>(plan.kept[i]);
    if (first < kept && ::syscall(close_range_call, first, kept - 1, 0) != 0) return false;
    first = kept + 1;
  }
  return ::syscall(close_range_call, first, ~0U, 0) == 0;
}

/// For kernels before 5.9, where trying each of a million possible descriptors would take a tenth of a second.
WEFT_IN_CHILD bool close_by_listing(const Plan& plan) {
  const long folder = ::syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return false;
  alignas(dirent64) char buffer[4096];
  long size = 0;
  while ((size = ::syscall(SYS_getdents64, folder, buffer, sizeof buffer)) > 0) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + offset);
      offset += entry->d_reclen;
      int descriptor = 0;
      for (const char* c = entry->d_name; *c >= '0' && *c <= '9'; ++c) descriptor = descriptor * 10 + (*c - '0');
      if (descriptor != folder) close_unless_kept(plan, descriptor);
    }
  }
  return size == 0;
}

WEFT_IN_CHILD int fail(Plan& plan, Step step) {
  plan.error = errno;
  plan.failed_step = step;
  return 127;
}

WEFT_IN_CHILD int become_program(void* argument) {
  Plan& plan = *static_cast<Plan*>(argument);

  // All zeros mean SIG_DFL in the kernel's struct sigaction, however a processor lays it out.
  static constexpr std::uint64_t default_action[8] = {};
  for (int signal = 1; signal <= 64; ++signal) {
    ::syscall(SYS_rt_sigaction, signal, default_action, nullptr, sizeof(KernelSignalSet));
  }

  if (plan.parent != 0) {
    ::syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    // A parent that died before that call will never cause the signal.
    if (::syscall(SYS_getppid) != plan.parent) return 127;
  }

  if (plan.own_process_group && ::syscall(SYS_setpgid, 0, 0) != 0) return fail(plan, Step::process_group);
  if (plan.folder != nullptr && ::syscall(SYS_chdir, plan.folder) != 0) return fail(plan, Step::folder);
  for (std::size_t i = 0; i < plan.move_count; ++i) {
    if (::syscall(SYS_dup3, plan.moves[i].from, plan.moves[i].to, 0) < 0) return fail(plan, Step::descriptors);
  }
  if (!close_by_ranges(plan) && !close_by_listing(plan)) {
    for (int descriptor = 3; descriptor < plan.descriptor_limit; ++descriptor) close_unless_kept(plan, descriptor);
  }

  const KernelSignalSet none = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none);
  ::syscall(SYS_execve, plan.program, plan.arguments, plan.environment);
  return fail(plan, Step::exec);
}

/// Returns once the child has exec'd or ended.
pid_t start_child(Plan& plan) {
  constexpr std::size_t stack_bytes = 64 << 10;
  const std::unique_ptr<char[]> stack{new char[stack_bytes]};

  // Until the child has reset its handlers, a signal would run one of the user's there, on this process's memory.
  const KernelSignalSet all = ~KernelSignalSet{0};
  KernelSignalSet previous = 0;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &previous, sizeof all);
  const pid_t pid = weft_clone(become_program, stack.get() + stack_bytes, CLONE_VM | CLONE_VFORK | SIGCHLD, &plan);
  if (pid < 0) plan.error = errno;
  ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &previous, nullptr, sizeof previous);
  return pid;
}

[[noreturn]] void refuse(const Command& command, const std::string& why) {
  throw Error{fmt::format("cannot run '{}': {}", printable(command.program), why)};
}

std::string find_program(const Command& command) {
  if (command.program.find('/') != std::string::npos) {
    return command.folder.empty() ? command.program : std::filesystem::absolute(command.program).string();
  }
  const std::string path = environment_variable(command.environment, "PATH")
                               .value_or(environment_variable("PATH").value_or("/usr/local/bin:/usr/bin:/bin"));
  for (const std::string& folder : split(path, ':')) {
    const std::string candidate = fmt::format("{}/{}", folder, command.program);
    struct stat status {};
    if (::stat(candidate.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(candidate.c_str(), X_OK) == 0) {
      return std::filesystem::absolute(candidate).string();
    }
  }
  refuse(command, fmt::format("it is in no folder of PATH ({}). Add its folder, or give its full path.", path));
}

FileDescriptor copy_from(int lowest, int descriptor, const Command& command) {
  FileDescriptor copy{::fcntl(descriptor, F_DUPFD_CLOEXEC, lowest)};
  if (!copy) refuse(command, fmt::format("descriptor {} cannot be passed on: {}.", descriptor, error_text(errno)));
  return copy;
}

bool is_script(int descriptor) {
  std::array<char, 2> start{};
  return ::pread(descriptor, start.data(), start.size(), 0) == 2 && start[0] == '#' && start[1] == '!';
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string explain(const Plan& plan) {
  const std::string cause = error_text(plan.error);
  switch (plan.failed_step) {
    case Step::none:
      return fmt::format("no process can be made: {}. Check `ulimit -u` and the job's memory.", cause);
    case Step::process_group:
      return fmt::format("it cannot have a process group of its own: {}.", cause);
    case Step::folder:
      return fmt::format("cannot enter the folder {}: {}. It must exist on this machine too.", plan.folder, cause);
    case Step::descriptors:
      return fmt::format("its descriptors cannot be set up: {}. Check `ulimit -n`.", cause);
    case Step::exec:
      break;
  }
  if (plan.error == ENOEXEC)
    return fmt::format("{}. A script needs a #! line, and a program must be built for this machine.", cause);
  if (plan.error == E2BIG) return fmt::format("{}. Pass long data in a file, or as its input.", cause);
  return fmt::format("{}. It must exist on this machine, be executable and be built for it.", cause);
}

}  // namespace

pid_t spawn(const Command& command) {
  // The sources are copied above every target first, so that no move overwrites what a later one needs.
  const int above_targets = std::max(command.descriptors.empty() ? 0 : command.descriptors.rbegin()->first, 2) + 1;
  std::vector<FileDescriptor> copies;
  std::vector<Move> moves;
  std::vector<int> kept;
  for (const auto& [theirs, ours] : command.descriptors) {
    moves.push_back({copies.emplace_back(copy_from(above_targets, ours, command)).get(), theirs});
    if (theirs > 2) kept.push_back(theirs);
  }

  std::string program = find_program(command);
  if (program.starts_with(descriptor_folder)) {
    if (const auto ours = whole_integer<int>(std::string_view{program}.substr(descriptor_folder.size()))) {
      // An interpreter opens its script after exec, so it needs a copy that stays open.
      const bool script = is_script(*ours);
      const int copy = copies.emplace_back(copy_from(above_targets + 1, *ours, command)).get();
      if (script) moves.push_back({copy, above_targets});
      kept.push_back(script ? above_targets : copy);
      program = fmt::format("{}{}", descriptor_folder, kept.back());
    }
  }

  std::string variables;
  for (const auto& [name, value] : command.environment)
    variables.append(name).append(1, '=').append(value).append(1, '\0');
  const std::vector<std::string> only_the_name{command.program};
  const std::vector<char*> arguments = pointers_to(command.arguments.empty() ? only_the_name : command.arguments);
  std::vector<char*> environment;
  environment.reserve(command.environment.size() + 1);
  for (std::size_t at = 0; at < variables.size(); at = variables.find('\0', at) + 1)
    environment.push_back(&variables[at]);
  environment.push_back(nullptr);

  Plan plan{.program = program.c_str(),
            .arguments = arguments.data(),
            .environment = environment.data(),
            .folder = command.folder.empty() ? nullptr : command.folder.c_str(),
            .own_process_group = command.own_process_group,
            .parent = command.outlives_parent ? 0 : ::getpid(),
            .moves = moves.data(),
            .move_count = moves.size(),
            .kept = kept.data(),
            .kept_count = kept.size(),
            .descriptor_limit = ::sysconf(_SC_OPEN_MAX)};
  const pid_t pid = start_child(plan);
  if (pid > 0 && plan.failed_step == Step::none) return pid;
  if (pid > 0) wait_for_exit(pid);
  refuse(command, explain(plan));
}

}  // namespace weft::detail
