#include <unistd.h>

#include <filesystem>

#include <weft/slurm.hpp>

#include "client/functions/modules.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "launch/bootstrap/init.hpp"
#include "launch/bootstrap/job_cluster.hpp"
#include "launch/config/plans.hpp"

namespace weft {
namespace {

namespace launch = detail::launch;
using detail::JobCluster;

// The path of the `weft` command that was installed with this library. If there is none, the jobs search their PATH.
std::string weft_command() {
  std::error_code ignored;
  std::filesystem::path folder =
      std::filesystem::canonical(detail::module_of(reinterpret_cast<const void*>(&weft_command)).path, ignored)
          .parent_path();
  for (int up = 0; up < 2; ++up) {  // The library is in lib or in lib/x86_64-linux-gnu.
    folder = folder.parent_path();
    if (::access((folder / "bin/weft").c_str(), X_OK) == 0) return folder / "bin/weft";
  }
  return "weft";
}

std::shared_ptr<JobCluster> start_cluster(const Options& options) {
  launch::serve_if_worker();
  const launch::Settings settings{options};
  auto cluster =
      std::make_shared<JobCluster>(launch::plan_scheduler(settings), launch::plan_jobs(settings, weft_command()));
  launch::run_at_exit([weak = std::weak_ptr{cluster}] {
    if (const auto alive = weak.lock()) alive->stop("its program has ended.");
  });
  return cluster;
}

}  // namespace

SlurmCluster::SlurmCluster(int argc, const char* const* argv, const Options& options)
    : cluster_{start_cluster(options)},
      client_{launch::connect_client(launch::embedded_scheduler_destination(cluster_->connection_info()),
                                     launch::arguments_of(argc, argv),
                                     [cluster = cluster_] { cluster->stop("its program has ended."); })} {}

void SlurmCluster::scale(int jobs) { cluster_->adapt(jobs, jobs); }

void SlurmCluster::adapt(int min_jobs, int max_jobs) { cluster_->adapt(min_jobs, max_jobs); }

std::string SlurmCluster::job_script() const { return cluster_->script(); }

}  // namespace weft
