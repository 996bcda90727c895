#pragma once

#include <sys/types.h>

#include <random>
#include <unordered_set>
#include <vector>

#include "common/base/time.hpp"

namespace weft::detail::profiler {

/// Chooses the threads for one round of sampling. Of each kind it takes a bounded number at random, so that thousands
/// of parked tasks neither slow a round down nor hide the few that compute.
class ThreadChooser {
 public:
  struct Choice {
    pid_t thread;
    double weight;  ///< How many threads it stands for.
  };

  /// It leaves out the calling thread, and the task threads of the process's other workers.
  explicit ThreadChooser(const void* worker) : worker_{worker} {}

  [[nodiscard]] std::vector<Choice> choose();

 private:
  void choose_from(const std::vector<pid_t>& threads, std::size_t limit, std::vector<Choice>& choices);

  const void* worker_;
  std::minstd_rand random_;
  std::unordered_set<pid_t> other_threads_;  // Those that are not task threads.
  Time next_listing_{};
};

}  // namespace weft::detail::profiler
