#include "scheduler/checkpoint/lease.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <thread>

#include "common/base/log.hpp"
#include "common/base/number.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/net/address.hpp"
#include "common/net/handshake.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/process.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::system_clock;
using Milliseconds = std::chrono::milliseconds;

constexpr std::string_view first_line = "weft checkpoint lock 1\n";
// Slurm itself does not work between nodes whose clocks differ by more than this.
constexpr Milliseconds max_clock_skew = 5min;
// The time allowed for a killed process to end, and for a new owner to write its lock file.
constexpr Duration grace_period = 2s;
constexpr Duration poll_interval = 20ms;

Milliseconds wall_time() { return std::chrono::duration_cast<Milliseconds>(WallClock::now().time_since_epoch()); }

// Returns nothing if there is no such file. Opening the file each time makes an NFS client bypass its cache.
std::optional<std::string> read_small(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!file && (errno == ENOENT || errno == ESTALE)) return std::nullopt;
  if (!file) throw system_failure("read", path, errno);
  std::string text(1024, '\0');
  text.resize(read_fully(file.get(), text.data(), text.size(), path));
  // A node that loses power may leave zeros.
  return text.find_first_not_of('\0') == std::string::npos ? "" : text;
}

std::string field(const std::string& text, const std::string& name) {
  const std::size_t found = text.find("\n" + name + "=");
  if (found == std::string::npos) return "";
  const std::size_t start = found + name.size() + 2;
  return text.substr(start, text.find('\n', start) - start);
}

std::string this_kernel() {
  const std::string boot = read_system_file("/proc/sys/kernel/random/boot_id");
  return boot.empty() ? "" : fmt::format("{} {}", host_name(), trimmed(boot));
}

// If the owner ran under this kernel, its kernel lock tells at once whether it is alive.
bool ran_under_this_kernel(const std::string& text) {
  const std::string kernel = field(text, "kernel");
  return !kernel.empty() && kernel == this_kernel();
}

std::string describe_owner(const std::string& text) {
  if (text.empty()) return "a process that is just starting";
  const std::string job = field(text, "job");
  return printable(fmt::format("process {} on {}{}", field(text, "pid"), field(text, "host"),
                               job.empty() ? "" : " (Slurm job " + job + ")"));
}

Error in_use(const Paths& paths, const std::string& text) {
  return Error{
      fmt::format("the checkpoint {} is in use: {} has locked it, and it can have only one writer. Wait for that run "
                  "to end, or give this one another file.",
                  paths.file, describe_owner(text))};
}

}  // namespace

Lease::Lease(Paths paths, LeaseTimes times)
    : paths_{std::move(paths)}, times_{times}, token_{make_token()}, timer_{loop_, [this] { renew_periodically(); }} {
  constexpr int max_tries = 5;
  for (int tries = 1; !create(paths_.lock) && !take_over(); ++tries) {
    if (tries == max_tries) throw in_use(paths_, read_small(paths_.lock).value_or(""));
  }
  timer_.set(times_.renewal_interval);
  loop_.start_thread("weft-lease");
}

Lease::~Lease() {
  loop_.stop();
  try {
    check_ownership();
    file_ = {};  // Closed first, because NFS keeps an open file that is unlinked under another name.
    ::unlink(paths_.lock.c_str());
  } catch (const StorageError&) {
    // The lock file belongs to another process now, so it stays.
  }
}

std::optional<std::string> Lease::owner_of(const Paths& paths) {
  const std::optional<std::string> text = read_small(paths.lock);
  return text ? std::optional{describe_owner(*text)} : std::nullopt;
}

std::string Lease::lock_text() const { return fmt::format("{}beat={:015}\n", identity_, wall_time().count()); }

// Returns false if the file exists already.
bool Lease::create(const std::string& path) {
  FileDescriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (!file && errno == EEXIST) return false;
  if (!file) throw system_failure("make", path, errno);
  struct flock lock {};
  lock.l_type = F_WRLCK;
  const bool locked = ::fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
  try {
    identity_ = fmt::format("{}token={}\nhost={}\npid={}\njob={}\nkernel={}\n", first_line, token_, host_name(),
                            ::getpid(), printable(shortened(slurm::detect_job_id(), 40)), locked ? this_kernel() : "");
    write_fully(file.get(), lock_text(), path);
    if (::fdatasync(file.get()) != 0) throw system_failure("write", path, errno);
  } catch (const StorageError&) {
    ::unlink(path.c_str());
    throw;
  }
  file_ = std::move(file);
  last_renewal_ = WallClock::now();
  return true;
}

bool Lease::await_owner_death(const std::string& text) {
  const Time start = Clock::now();
  if (ran_under_this_kernel(text)) {
    while (is_locked(paths_.lock)) {
      if (Clock::now() > start + grace_period) throw in_use(paths_, text);
      std::this_thread::sleep_for(poll_interval);
    }
    return true;
  }

  const Milliseconds last_renewal{whole_integer<std::int64_t>(field(text, "beat")).value_or(0)};
  const bool long_dead = last_renewal < wall_time() - max_clock_skew;
  const Duration timeout = text.empty()             ? std::min(grace_period, times_.timeout)
                           : is_locked(paths_.lock) ? 4 * times_.timeout
                           : long_dead              ? 2 * times_.renewal_interval
                                                    : times_.timeout;
  if (!text.empty()) {
    log::warning("the checkpoint {} is locked by {}. Waiting up to {} to see whether that is still running.",
                 paths_.file, describe_owner(text), format_duration(timeout));
  }
  while (Clock::now() < start + timeout) {
    std::this_thread::sleep_for(times_.renewal_interval / 10);
    const std::optional<std::string> now = read_small(paths_.lock);
    if (!now) return false;
    if (*now != text) throw in_use(paths_, *now);
  }
  taken_after_timeout_ = true;
  return true;
}

// Replaces the lock file of a dead owner. Returns false if the files changed meanwhile, so that the caller should
// retry.
bool Lease::take_over() {
  const std::optional<std::string> text = read_small(paths_.lock);
  if (!text) return false;
  if (!text->empty() && !text->starts_with(first_line)) {
    throw Error{
        fmt::format("the checkpoint {} needs the name {} for its lock, but that file is not one that this release of "
                    "weft made. Move it away, or choose another name.",
                    paths_.file, paths_.lock)};
  }
  if (!await_owner_death(*text)) return false;

  // Several processes may have waited. Only the one that creates the claim file may replace the lock.
  const std::string claim = paths_.lock + "-next";
  if (!create(claim)) {
    const std::optional<std::string> rival = read_small(claim);
    if (!rival) return false;
    if (!ran_under_this_kernel(*rival) || is_locked(claim))
      std::this_thread::sleep_for(std::min(grace_period, times_.timeout));
    if (read_small(claim) == rival) ::unlink(claim.c_str());  // The rival died during its own takeover.
    return false;
  }
  if (read_small(paths_.lock) == text && ::rename(claim.c_str(), paths_.lock.c_str()) == 0) return true;
  ::unlink(claim.c_str());
  return false;
}

void Lease::check_ownership() {
  const std::optional<std::string> text = read_small(paths_.lock);
  if (text && field(*text, "token") == token_) return;
  throw StorageError{
      StorageError::Kind::lock_lost,
      fmt::format("this run has lost its lock on the checkpoint {}: {}. Start it again to go on saving.", paths_.file,
                  text ? describe_owner(*text) + " took it over" : paths_.lock + " was removed")};
}

void Lease::renew() {
  const std::lock_guard lock{mutex_};
  const WallClock::time_point now = WallClock::now();
  if (::lseek(file_.get(), 0, SEEK_SET) == 0) {
    const std::string text = lock_text();
    if (::write(file_.get(), text.data(), text.size()) > 0) ::fdatasync(file_.get());
  }
  check_ownership();
  last_renewal_ = now;
}

void Lease::renew_periodically() {
  try {
    renew();
  } catch (const StorageError&) {
    // The next call of `confirm` reports the error.
  }
  timer_.set(times_.renewal_interval);
}

void Lease::confirm() {
  {
    // The wall clock is used because, unlike the steady clock, it keeps running while the machine is suspended.
    const std::lock_guard lock{mutex_};
    if (WallClock::now() - last_renewal_ < 2 * times_.renewal_interval) return;
  }
  renew();
}

}  // namespace weft::detail::checkpoint
