#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/protocol/task_policy.hpp"

/// What the scheduler and the keeper of its worker jobs tell each other.
namespace weft::detail {

struct Supply {
  struct Job {
    std::string id;
    std::string state;
    std::string reason;
  };

  ResourceSet worker{};  ///< What each worker of a new job will have.
  std::vector<Job> jobs{};
  bool any_pending = false;
  std::string obstacle{};  ///< Why there are fewer jobs than wanted.
  std::string failure{};   ///< If not empty, no worker will come, and tasks that need one fail with this.

  /// For someone who is waiting for workers.
  [[nodiscard]] std::string text() const;
};

struct Usage {
  struct Job {
    std::string id;
    int workers = 0;
    Duration idle{};
    bool draining = false;
    std::uint64_t tasks_finished = 0;
    bool holds_results = false;
  };

  std::uint64_t slots = 0;  ///< That tasks could use now, less those from elsewhere; or that results need for room.
  bool memory_pressure = false;
  bool lacks_resources = false;
  std::vector<Job> jobs{};
  std::vector<std::string> bad_hosts{};
};

}  // namespace weft::detail
