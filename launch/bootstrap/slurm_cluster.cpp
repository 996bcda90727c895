#include <unistd.h>

#include <filesystem>

#include <weft/slurm.hpp>

#include "client/functions/modules.hpp"
#include "launch/bootstrap/embedded_cluster.hpp"
#include "launch/bootstrap/in_process_cluster.hpp"
#include "launch/bootstrap/init.hpp"
#include "launch/bootstrap/job_cluster.hpp"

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
  if (launch::Settings{options}.toggle("in-process"))
    throw Error{
        launch::in_process_conflict("a SlurmCluster runs its workers in Slurm jobs", "Call weft::init instead")};
  auto cluster = std::make_shared<JobCluster>(JobCluster::Config{launch::Settings{options}, weft_command()});
  launch::run_at_exit([weak = std::weak_ptr{cluster}](int status) {
    if (const auto alive = weak.lock()) alive->stop(launch::ending_by_exit(status));
  });
  return cluster;
}

}  // namespace

SlurmCluster::SlurmCluster(int argc, const char* const* argv, const Options& options)
    : cluster_{start_cluster(options)},
      client_{launch::connect_client(launch::embedded_scheduler_destination(cluster_->connection_info()),
                                     launch::arguments_of(argc, argv), [cluster = cluster_] { cluster->stop(); })} {}

void SlurmCluster::scale(int jobs) { adapt(jobs, jobs); }

void SlurmCluster::adapt(int least, int most) { cluster_->adapt(0, {least, most}); }

std::string SlurmCluster::job_script() const { return cluster_->script(0); }

SlurmPool SlurmCluster::add_pool(const Options& options) {
  return SlurmPool{cluster_, cluster_->add_pool(launch::Settings{options})};
}

void SlurmPool::scale(int jobs) const { adapt(jobs, jobs); }

void SlurmPool::adapt(int least, int most) const { cluster_->adapt(index_, {least, most}); }

std::string SlurmPool::job_script() const { return cluster_->script(index_); }

}  // namespace weft
