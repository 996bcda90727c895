#pragma once

#include <memory>
#include <string>

#include <weft/client.hpp>

namespace weft {

namespace detail {
class JobCluster;
}

/// A scheduler in this process, with workers in Slurm jobs that it submits. It takes the place of `init`, so it comes
/// first in `main`: in a worker, its constructor serves tasks and never returns. It starts with no jobs. They are all
/// cancelled once it and the last copy of its client are gone, or the program is killed.
///
///     weft::SlurmCluster cluster{argc, argv, {.queue = "compute", .cores = 64, .memory = "200GiB", .walltime = "2h"}};
///     cluster.adapt(0, 10);
///     weft::Client client = cluster.client();
class WEFT_API SlurmCluster {
 public:
  /// Throws Error if the partition cannot give such a job, naming each limit and a request that would fit.
  SlurmCluster(int argc, const char* const* argv, const Options& options = {});

  [[nodiscard]] Client client() const { return client_; }

  /// Keeps this many jobs, replacing those that end. It is `adapt(jobs, jobs)`.
  void scale(int jobs);
  /// Keeps between `least` and `most` jobs, by demand. Any thread may call it. Returns at once, or throws Error for a
  /// bad range.
  void adapt(int least, int most);

  /// The batch script of each job.
  [[nodiscard]] std::string job_script() const;

 private:
  std::shared_ptr<detail::JobCluster> cluster_;
  Client client_;
};

}  // namespace weft
