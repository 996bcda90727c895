#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::detail::scheduler {

/// Tasks that wait for the same reason, described for people. The fields are those of `waiting` in the status JSON.
struct WaitGroup {
  /// Workers that have the same capacity, and the same reason for not taking the tasks.
  struct Workers {
    std::size_t count;
    std::string example;  ///< The name of one of the workers.
    std::string has;      ///< The capacity of each worker.
    std::string verdict;  ///< Why the workers do not take the tasks.
  };

  std::uint64_t count = 0;
  std::string reason;
  std::string function{};  ///< The function of one of the tasks.
  std::string needs{};
  std::vector<Workers> workers{};
  std::string advice{};
  bool stuck = false;  ///< No present worker will ever take the tasks.
  bool worker_expected = false;
};

}  // namespace weft::detail::scheduler
