#include "launch/bootstrap/rendezvous.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>
#include <thread>
#include <weft/error.hpp>

#include "common/base/log.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "common/os/file_descriptor.hpp"
#include "common/os/launch_detection.hpp"
#include "common/os/limits.hpp"
#include "common/os/system_files.hpp"
#include "common/protocol/connection_info.hpp"
#include "launch/slurm/task_check.hpp"

namespace weft::detail::launch {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_reason_bytes = 2000;

/// Writes `text` to a new file beside `path`, and then renames that to `path` or else removes it. Returns errno or
/// zero.
int write_beside(const std::string& path, std::string_view text, bool keep) {
  std::string draft = path + ".XXXXXX";
  FileDescriptor file{::mkostemp(draft.data(), O_CLOEXEC)};
  if (!file) return errno;
  const bool done = write_all(file.get(), text) && ::close(file.release()) == 0 &&
                    (!keep || ::rename(draft.c_str(), path.c_str()) == 0);
  const int error = done ? 0 : errno;
  if (!done || !keep) ::unlink(draft.c_str());
  return error;
}

/// Finds out whether the file's folder can be written. If it cannot, rank 0 has no way to say so.
class FolderCheck {
 public:
  /// Returns errno once the folder is taken to be unusable, and otherwise zero.
  int poll(const std::string& file, Duration waited) {
    if (waited < next_) return 0;
    const int error = write_beside(file, "\n", false);
    // These are the same on every node. Any other may be this node's alone, or pass: rank 0 may yet make the folder.
    const bool is_lasting = error == EACCES || error == ENOTDIR || error == EDQUOT || error == ENAMETOOLONG;
    if (is_lasting || (error != 0 && waited >= second_try)) return error;
    next_ = error == 0 ? forever : second_try;
    return 0;
  }

 private:
  static constexpr Duration second_try = 20s;
  Duration next_ = 2s;
};

/// Finds out whether rank 0's process has ended, which it cannot announce if it dies before `weft::init`.
class RankZeroCheck {
 public:
  explicit RankZeroCheck(const slurm::LaunchInfo& launch_info) : launch_info_{launch_info} {
    // Under srun each check is a job step. So only two ranks check, far apart, and the second is there in case the
    // first has died too.
    if (launch_info.rank == 1) next_ = 3s;
    if (launch_info.rank > 1 && launch_info.rank == launch_info.size - 1) next_ = 8s;
  }

  bool poll(Duration waited) {
    if (waited < next_) return false;
    const std::optional<slurm::TaskLocation> task = slurm::locate_rank_zero(launch_info_);
    const bool is_absent = task ? slurm::task_has_ended(*task) : slurm::local_rank_zero_has_ended(launch_info_);
    // One absence is not enough, since the launcher may be about to start the process.
    const bool has_ended = is_absent && was_absent_;
    was_absent_ = is_absent;
    next_ = waited + (is_absent ? 2s : std::min<Duration>(waited, 1min));
    return has_ended;
  }

 private:
  const slurm::LaunchInfo& launch_info_;
  Duration next_ = forever;
  bool was_absent_ = false;
};

}  // namespace

Rendezvous::Rendezvous(const slurm::LaunchInfo& launch_info, const std::string& scheduler_file)
    : launch_info_{launch_info}, file_{file_of_run(scheduler_file, launch_info.run_key)} {}

// The announcement is a scheduler file without a token, so a rank that is already dialling understands it too.
void Rendezvous::announce_failure(const std::string& reason) const {
  auto json = nlohmann::json::parse(ConnectionInfo{{host_name(), 1}, {}, {}, launch_info_.run_key}.to_json());
  json["failure"] = shortened(reason, max_reason_bytes);
  const std::string text = json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  if (const int error = write_beside(file_, text, true))
    log::warning("cannot tell the other ranks to exit through {}: {}", printable(file_), error_text(error));
}

std::optional<std::string> Rendezvous::read() const {
  try {
    if (!read_scheduler_file(file_).credentials.token.empty()) return "";
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto json = nlohmann::json::parse(read_system_file(file_), nullptr, false);
  const auto reason = json.find("failure");
  return reason != json.end() && reason->is_string() ? printable(reason->get<std::string>(), " ")
                                                     : "it gave no reason.";
}

std::optional<Rendezvous::Failure> Rendezvous::await_scheduler(Duration timeout) const {
  const Time started = Clock::now();
  FolderCheck folder;
  RankZeroCheck rank_zero{launch_info_};
  for (Duration next_warning = 5s;;) {
    if (const std::optional<std::string> news = read()) {
      if (news->empty()) return std::nullopt;
      return Failure{"rank 0 could not start: " + *news, 0};
    }
    const Duration waited = Clock::now() - started;
    if (const int error = folder.poll(file_, waited)) {
      return Failure{
          fmt::format("the ranks cannot meet, since {} cannot be written: {}. Start in a folder that you can "
                      "write and that every node sees, or set WEFT_SCHEDULER_FILE to a path in one.",
                      printable(file_), error_text(error)),
          1};
    }
    if (rank_zero.poll(waited)) {
      if (read()) continue;  // Rank 0 wrote the file during the check.
      const std::string reason = "its process ended before weft::init had started a scheduler. See its own output.";
      announce_failure(reason);
      return Failure{"rank 0 could not start: " + reason, 0};
    }
    if (waited >= timeout) {
      return Failure{fmt::format("rank 0 has not written {} within {}. Check that every node sees that folder. If rank "
                                 "0 needs longer to reach weft::init, raise WEFT_DEATH_TIMEOUT.",
                                 printable(file_), format_duration(timeout)),
                     1};
    }
    if (waited >= next_warning) {
      log::warning("waiting for rank 0 to write {}. Giving up after {}.", printable(file_), format_duration(timeout));
      next_warning = waited + 1min;
    }
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 10ms, 500ms));
  }
}

}  // namespace weft::detail::launch
