#pragma once

#include <filesystem>
#include <mutex>
#include <thread>

#include "launch/slurm/keeper.hpp"
#include "tests/support/scratch_folder.hpp"

template <class Condition>
[[nodiscard]] bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{60};
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
  }
  return true;
}

/// Stands in for the scheduler. Its workers are shell scripts, which join and are retired through files.
class ScriptedRuntime : public weft::detail::slurm::Runtime {
 public:
  struct State {
    weft::detail::slurm::Demand demand;
    weft::detail::slurm::Overview overview;
    std::string warnings;
    std::string failures;
  };

  ScriptedRuntime() { std::filesystem::create_directory(folder.path() / "joined"); }

  [[nodiscard]] weft::detail::slurm::JobRequest request() const {
    const std::string worker = folder.write_script("worker", R"sh(cd "${0%/*}"
hostname > joined/$SLURM_JOB_ID
until [ -e retire-$SLURM_JOB_ID ]; do sleep 0.05; done)sh");
    return {.queue = "shared", .log_directory = folder.path() / "logs", .worker_command = {worker}};
  }

  [[nodiscard]] static weft::detail::slurm::KeeperOptions hasty_options() {
    using namespace std::chrono_literals;
    return {.policy = {.idle_time = 100ms, .fastest_listing = 100ms, .slowest_listing = 200ms, .backoff = 100ms},
            .limits = {.spacing = 1ms},
            .poll_interval = 20ms};
  }

  [[nodiscard]] std::vector<std::string> joined_jobs() const {
    std::vector<std::string> ids;
    for (const auto& file : std::filesystem::directory_iterator{folder.path() / "joined"}) {
      if (file.file_size() > 0) ids.push_back(file.path().filename());
    }
    return ids;
  }

  [[nodiscard]] State seen() {
    const std::lock_guard lock{mutex_};
    return state_;
  }

  void set_demand(const weft::detail::slurm::Demand& demand) {
    const std::lock_guard lock{mutex_};
    state_.demand = demand;
  }

  weft::detail::slurm::Demand demand() override {
    weft::detail::slurm::Demand demand = seen().demand;
    for (const std::string& id : joined_jobs()) {
      demand.jobs.push_back({.job_id = id,
                             .workers = std::filesystem::exists(folder.path() / ("retire-" + id)) ? 0 : 1,
                             .idle = std::chrono::hours{demand.slots == 0 ? 1 : 0},
                             .tasks_finished = 1});
    }
    return demand;
  }

  void retire(const std::string& job_id) override { folder.write("retire-" + job_id, ""); }

  void publish(const weft::detail::slurm::Overview& overview) override {
    const std::lock_guard lock{mutex_};
    state_.overview = overview;
  }

  void warn(const std::string& message) override {
    const std::lock_guard lock{mutex_};
    state_.warnings += message + "\n";
  }

  void fail(const std::string& reason) override {
    const std::lock_guard lock{mutex_};
    state_.failures += reason + "\n";
  }

  ScratchFolder folder;

 private:
  std::mutex mutex_;
  State state_;
};
