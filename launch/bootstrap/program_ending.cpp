#include "launch/bootstrap/program_ending.hpp"

#include <cxxabi.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <memory>
#include <mutex>

#include "common/base/text.hpp"
#include "common/os/process.hpp"
#include "launch/slurm/deadline.hpp"
#include "scheduler/dashboard/render/report.hpp"

namespace weft::detail::launch {
namespace {

using scheduler::RunEnding;
using Cause = RunEnding::Cause;

constexpr Duration slurm_timeout = std::chrono::milliseconds{500};
constexpr std::size_t max_message_size = 1000;

std::terminate_handler previous_terminate_handler = nullptr;
std::atomic<const std::string*> uncaught_exception{nullptr};

std::string describe_current_exception(const std::type_info& type) {
  try {
    throw;
  } catch (const std::exception& error) {
    return fmt::format("{}: {}", demangled(type.name()), shortened(error.what(), max_message_size));
  } catch (...) {
    return demangled(type.name());
  }
}

[[noreturn]] void on_terminate() {
  static std::atomic_flag entered;  // A failure in here, such as of memory, calls this handler again.
  if (const std::type_info* type = abi::__cxa_current_exception_type(); type != nullptr && !entered.test_and_set())
    uncaught_exception = new std::string{describe_current_exception(*type)};
  if (previous_terminate_handler != nullptr) previous_terminate_handler();
  std::abort();
}

Cause cause_of(int signal) {
  const bool is_fault =
      signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
  return is_fault ? Cause::failed : Cause::terminated;
}

}  // namespace

RunEnding ending_by_close() {
  if (std::uncaught_exceptions() > 0) return {Cause::failed, "an exception made its program close it.", true};
  return {Cause::finished, "its program has ended.", true};
}

RunEnding ending_by_exit(int status) {
  status &= 0xff;
  if (status == 0) return {Cause::finished, "its program has ended."};
  return {Cause::failed, fmt::format("its program exited with status {}.", status)};
}

RunEnding ending_by_client(int wait_status) {
  const Cause cause = WIFSIGNALED(wait_status)        ? cause_of(WTERMSIG(wait_status))
                      : WEXITSTATUS(wait_status) != 0 ? Cause::failed
                                                      : Cause::finished;
  return {cause, fmt::format("its client {}.", describe_exit(wait_status))};
}

RunEnding ending_by_signal(int signal, const std::string& subject) {
  if (const std::string* exception = uncaught_exception; exception != nullptr && signal == SIGABRT)
    return {Cause::failed, fmt::format("{} did not catch {}", subject, *exception)};
  if (const std::optional<std::string> job = signal == SIGTERM ? environment_variable("SLURM_JOB_ID") : std::nullopt;
      job && slurm::is_at_time_limit(*job, current_environment(), slurm_timeout))
    return {Cause::time_limit, fmt::format("{} got SIGTERM at the time limit of Slurm job {}.", subject, *job)};
  return {cause_of(signal), fmt::format("{} got {}.", subject, signal_name(signal))};
}

void watch_for_uncaught_exceptions() {
  static std::once_flag once;
  std::call_once(once, [] { previous_terminate_handler = std::set_terminate(on_terminate); });
}

void add_exit_status_later(const std::string& report_file) {
  struct Written {
    pid_t owner;
    std::string path;
    std::filesystem::file_time_type time;
  };
  std::error_code error;
  const std::filesystem::file_time_type time = std::filesystem::last_write_time(report_file, error);
  if (error) return;
  const auto add = [](int status, void* argument) {
    const std::unique_ptr<Written> report{static_cast<Written*>(argument)};
    std::error_code ignored;
    if ((status & 0xff) != 0 && ::getpid() == report->owner &&
        std::filesystem::last_write_time(report->path, ignored) == report->time)
      dashboard::add_exit_status(report->path, status & 0xff);
  };
  ::on_exit(add, new Written{::getpid(), report_file, time});
}

}  // namespace weft::detail::launch
