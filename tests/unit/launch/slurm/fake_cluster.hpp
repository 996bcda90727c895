#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <thread>

#include "launch/autoscaler/autoscaler.hpp"
#include "launch/slurm/backend.hpp"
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

/// Stands in for the scheduler. Each worker is a shell script, which creates one file to join and exits when another
/// appears.
class FakeCluster : public weft::detail::launch::ManagedCluster {
 public:
  struct State {
    weft::detail::launch::Demand demand;
    weft::detail::launch::ScalingStatus status;
    std::string warnings;
    std::string failures;
  };

  FakeCluster() { std::filesystem::create_directory(folder.path() / "joined"); }

  [[nodiscard]] weft::detail::slurm::JobRequest request() const {
    const std::string worker = folder.write_script("worker", R"sh(cd "${0%/*}"
hostname > joined/$SLURM_JOB_ID
until [ -e retire-$SLURM_JOB_ID ]; do sleep 0.05; done)sh");
    return {.queue = "shared", .log_directory = folder.path() / "logs", .worker_command = {worker}};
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

  void set_demand(const weft::detail::launch::Demand& demand) {
    const std::lock_guard lock{mutex_};
    state_.demand = demand;
  }

  weft::detail::launch::Demand demand() override {
    weft::detail::launch::Demand demand = seen().demand;
    for (const std::string& id : joined_jobs()) {
      demand.jobs.push_back({.job_id = id,
                             .workers = std::filesystem::exists(folder.path() / ("retire-" + id)) ? 0 : 1,
                             .idle = std::chrono::hours{demand.slots == 0 ? 1 : 0},
                             .tasks_finished = 1});
    }
    return demand;
  }

  void retire(const std::string& job_id) override { folder.write("retire-" + job_id, ""); }

  void publish(const weft::detail::launch::ScalingStatus& status) override {
    const std::lock_guard lock{mutex_};
    state_.status = status;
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

/// An autoscaler with a Slurm backend.
struct SlurmAutoscaler : weft::detail::launch::Autoscaler {
  struct Options {
    weft::detail::launch::AutoscalerOptions autoscaler{};
    weft::detail::slurm::CommandLimits limits{};
    weft::detail::Environment environment = weft::detail::current_environment();
  };

  /// Short intervals, so that a test takes seconds.
  [[nodiscard]] static Options fast_options() {
    using namespace std::chrono_literals;
    return {.autoscaler = {.policy = {.idle_timeout = 100ms,
                                      .min_listing_interval = 100ms,
                                      .max_listing_interval = 200ms,
                                      .backoff = 100ms},
                           .poll_interval = 20ms},
            .limits = {.min_interval = 1ms}};
  }

  SlurmAutoscaler(const weft::detail::slurm::JobRequest& request, FakeCluster& cluster, const Options& options)
      : Autoscaler{std::make_unique<weft::detail::slurm::Backend>(
                       request, weft::detail::slurm::Commands{options.environment, options.limits}),
                   cluster, options.autoscaler} {}
};
