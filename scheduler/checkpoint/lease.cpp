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
#include "common/os/process.hpp"
#include "common/os/system_files.hpp"

namespace weft::detail::checkpoint {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::system_clock;
using Milliseconds = std::chrono::milliseconds;

constexpr std::string_view first_line = "weft checkpoint lock 1\n";
// Slurm does not work between nodes whose clocks differ by more.
constexpr Milliseconds max_clock_skew = 5min;
// For a killed process to end, and for a new owner to fill its file.
constexpr Duration moment = 2s;
constexpr Duration poll_interval = 20ms;

Milliseconds wall_time() { return std::chrono::duration_cast<Milliseconds>(WallClock::now().time_since_epoch()); }

// Opening the file anew makes an NFS client ask the server.
std::optional<std::string> read_small(const std::string& path) {
  const FileDescriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!file && (errno == ENOENT || errno == ESTALE)) return std::nullopt;
  if (!file) throw system_trouble("read", path, errno);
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

// If so, its kernel lock tells at once whether it lives.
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
    : paths_{std::move(paths)}, times_{times}, token_{make_token()}, timer_{loop_, [this] { keep_beating(); }} {
  constexpr int max_tries = 5;
  for (int tries = 1; !create(paths_.lock) && !take_over(); ++tries) {
    if (tries == max_tries) throw in_use(paths_, read_small(paths_.lock).value_or(""));
  }
  timer_.set(times_.beat);
  loop_.start_thread("weft-lease");
}

Lease::~Lease() {
  loop_.stop();
  try {
    check_ownership();
    file_ = {};  // Or NFS would keep the file under another name.
    ::unlink(paths_.lock.c_str());
  } catch (const Trouble&) {
    // It is no longer ours to remove.
  }
}

std::optional<std::string> Lease::owner_of(const Paths& paths) {
  const std::optional<std::string> text = read_small(paths.lock);
  return text ? std::optional{describe_owner(*text)} : std::nullopt;
}

std::string Lease::text_now() const { return fmt::format("{}beat={:015}\n", identity_, wall_time().count()); }

// False if there is such a file already.
bool Lease::create(const std::string& path) {
  FileDescriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (!file && errno == EEXIST) return false;
  if (!file) throw system_trouble("make", path, errno);
  struct flock lock {};
  lock.l_type = F_WRLCK;
  const bool locked = ::fcntl(file.get(), F_OFD_SETLK, &lock) == 0;
  try {
    identity_ = fmt::format("{}token={}\nhost={}\npid={}\njob={}\nkernel={}\n", first_line, token_, host_name(),
                            ::getpid(), printable(shortened(environment_variable("SLURM_JOB_ID").value_or(""), 40)),
                            locked ? this_kernel() : "");
    write_fully(file.get(), text_now(), path);
    if (::fdatasync(file.get()) != 0) throw system_trouble("write", path, errno);
  } catch (const Trouble&) {
    ::unlink(path.c_str());
    throw;
  }
  file_ = std::move(file);
  last_beat_ = WallClock::now();
  return true;
}

bool Lease::outwait(const std::string& text) {
  const Time start = Clock::now();
  if (ran_under_this_kernel(text)) {
    while (is_locked(paths_.lock)) {
      if (Clock::now() > start + moment) throw in_use(paths_, text);
      std::this_thread::sleep_for(poll_interval);
    }
    return true;
  }

  const Milliseconds last_beat{whole_integer<std::int64_t>(field(text, "beat")).value_or(0)};
  const bool long_dead = last_beat < wall_time() - max_clock_skew;
  const Duration patience = text.empty()             ? std::min(moment, times_.silence)
                            : is_locked(paths_.lock) ? 4 * times_.silence
                            : long_dead              ? 2 * times_.beat
                                                     : times_.silence;
  if (!text.empty()) {
    log::warning("the checkpoint {} is locked by {}. Waiting up to {} to see whether that is still running.",
                 paths_.file, describe_owner(text), format_duration(patience));
  }
  while (Clock::now() < start + patience) {
    std::this_thread::sleep_for(times_.beat / 10);
    const std::optional<std::string> now = read_small(paths_.lock);
    if (!now) return false;
    if (*now != text) throw in_use(paths_, *now);
  }
  taken_from_afar_ = true;
  return true;
}

// False if things have changed, so that it is worth starting over.
bool Lease::take_over() {
  const std::optional<std::string> text = read_small(paths_.lock);
  if (!text) return false;
  if (!text->empty() && !text->starts_with(first_line)) {
    throw Error{
        fmt::format("the checkpoint {} needs the name {} for its lock, but that file is not one that this release of "
                    "weft made. Move it away, or choose another name.",
                    paths_.file, paths_.lock)};
  }
  if (!outwait(*text)) return false;

  // Of several that have waited, only the one that makes this file may replace the lock.
  const std::string claim = paths_.lock + "-next";
  if (!create(claim)) {
    const std::optional<std::string> rival = read_small(claim);
    if (!rival) return false;
    if (!ran_under_this_kernel(*rival) || is_locked(claim))
      std::this_thread::sleep_for(std::min(moment, times_.silence));
    if (read_small(claim) == rival) ::unlink(claim.c_str());  // It died in these very lines.
    return false;
  }
  if (read_small(paths_.lock) == text && ::rename(claim.c_str(), paths_.lock.c_str()) == 0) return true;
  ::unlink(claim.c_str());
  return false;
}

void Lease::check_ownership() {
  const std::optional<std::string> text = read_small(paths_.lock);
  if (text && field(*text, "token") == token_) return;
  throw Trouble{
      Trouble::Kind::lost,
      fmt::format("this run has lost its lock on the checkpoint {}: {}. Start it again to go on saving.", paths_.file,
                  text ? describe_owner(*text) + " took it over" : paths_.lock + " was removed")};
}

void Lease::beat() {
  const std::lock_guard lock{mutex_};
  const WallClock::time_point now = WallClock::now();
  if (::lseek(file_.get(), 0, SEEK_SET) == 0) {
    const std::string text = text_now();
    if (::write(file_.get(), text.data(), text.size()) > 0) ::fdatasync(file_.get());
  }
  check_ownership();
  last_beat_ = now;
}

void Lease::keep_beating() {
  try {
    beat();
  } catch (const Trouble&) {
    // The next write finds out.
  }
  timer_.set(times_.beat);
}

void Lease::confirm() {
  {
    // By the wall clock, which also runs while a machine is suspended.
    const std::lock_guard lock{mutex_};
    if (WallClock::now() - last_beat_ < 2 * times_.beat) return;
  }
  beat();
}

}  // namespace weft::detail::checkpoint
