#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <weft/client.hpp>

namespace weft {

namespace detail {
class JobCluster;
}

/// The jobs of one further shape in a SlurmCluster. The pool stays when this handle is dropped.
class WEFT_API SlurmPool {
 public:
  /// As in SlurmCluster, for this pool alone.
  void scale(int jobs) const;
  void adapt(int least, int most) const;
  [[nodiscard]] std::string job_script() const;

 private:
  friend class SlurmCluster;
  SlurmPool(std::shared_ptr<detail::JobCluster> cluster, std::size_t index)
      : cluster_{std::move(cluster)}, index_{index} {}

  std::shared_ptr<detail::JobCluster> cluster_;
  std::size_t index_;
};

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

  /// Keeps this many jobs in the first pool, replacing those that end. It is `adapt(jobs, jobs)`.
  void scale(int jobs);
  /// Keeps between `least` and `most` jobs, by demand. Any thread may call it. Returns at once, or throws Error for a
  /// bad range.
  void adapt(int least, int most);

  /// The batch script of each job of the first pool, which is the one that the constructor describes.
  [[nodiscard]] std::string job_script() const;

  /// Adds another shape of job. A waiting task grows the cheapest pool that can take it, and fails at once if it fits
  /// none, so add pools before their tasks. Until it is given a range of its own, the pool has from no jobs up to the
  /// first pool's maximum, or to one. Fields that describe the site, such as `account`, default to the first pool's.
  /// Throws as the constructor does, and then the cluster goes on without the pool.
  ///
  ///     cluster.add_pool({.queue = "gpu", .cores = 16, .gres = "gpu:4"}).adapt(0, 2);
  SlurmPool add_pool(const Options& options);

 private:
  std::shared_ptr<detail::JobCluster> cluster_;
  Client client_;
};

}  // namespace weft
