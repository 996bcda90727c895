#include <unistd.h>

#include <filesystem>

#include <weft/slurm.hpp>

#include "client/functions/modules.hpp"
#include "launch/init.hpp"
#include "launch/job_cluster.hpp"
#include "launch/own_cluster.hpp"
#include "launch/plans.hpp"

namespace weft {
namespace {

using namespace detail;

// The command that was installed with this library. Failing that, the jobs look in their PATH.
std::string weft_command() {
  std::error_code ignored;
  std::filesystem::path folder =
      std::filesystem::canonical(module_of(reinterpret_cast<const void*>(&weft_command)).path, ignored).parent_path();
  for (int up = 0; up < 2; ++up) {  // From lib, or from lib/x86_64-linux-gnu.
    folder = folder.parent_path();
    if (::access((folder / "bin/weft").c_str(), X_OK) == 0) return folder / "bin/weft";
  }
  return "weft";
}

std::shared_ptr<JobCluster> start_cluster(const Options& options) {
  serve_if_worker();
  const Settings settings{options};
  auto cluster = std::make_shared<JobCluster>(plan_scheduler(settings), plan_jobs(settings, weft_command()));
  run_at_exit([weak = std::weak_ptr{cluster}] {
    if (const auto alive = weak.lock()) alive->stop("its program has ended.");
  });
  return cluster;
}

}  // namespace

SlurmCluster::SlurmCluster(int argc, const char* const* argv, const Options& options)
    : cluster_{start_cluster(options)},
      client_{connect_client(own_scheduler(cluster_->contact()), arguments_of(argc, argv),
                             [cluster = cluster_] { cluster->stop("its program has ended."); })} {}

void SlurmCluster::scale(int jobs) { cluster_->adapt(jobs, jobs); }

void SlurmCluster::adapt(int least, int most) { cluster_->adapt(least, most); }

std::string SlurmCluster::job_script() const { return cluster_->script(); }

}  // namespace weft
