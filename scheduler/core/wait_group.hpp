#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::detail {

/// For a task that asks for more slots than any worker has.
inline constexpr const char* advice_for_slots =
    "Lower the task's `cpus`, or give each worker more slots with `nthreads`: in the options of weft::init, as "
    "WEFT_NTHREADS, or as --nthreads.";

/// Tasks that wait for the same reason, in words for people.
struct WaitGroup {
  /// Workers that have the same things and the same excuse.
  struct Workers {
    std::size_t count;
    std::string example;
    std::string has;
    std::string verdict;
  };

  std::uint64_t count = 0;
  std::string reason;
  std::string function{};  ///< Of one of them.
  std::string needs{};
  std::vector<Workers> workers{};
  std::string advice{};
  bool stuck = false;  ///< No worker that is here will ever take them.
  bool worker_expected = false;
};

}  // namespace weft::detail
