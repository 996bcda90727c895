#pragma once

#include <string>
#include <vector>

#include <weft/weft.hpp>

#include "tests/e2e/support/waiting.hpp"

/// The tasks that several files of tests use.
namespace e2e {

long inc(long x);
long add(long x, long y);
long total(const std::vector<long>& values);
std::string where();
/// Throws std::runtime_error with this text.
long fail_with(const std::string& text);

/// `count` numbers from `first` on.
std::vector<long> numbers(long count, long first);
/// Enough numbers to exceed `small_value_limit`, so that a vector of them stays on its worker.
inline constexpr long large = 100'000;
/// The total of `numbers(large, 1)`.
inline constexpr long large_total = large * (large + 1) / 2;

/// Adds to `runs` and returns `value`.
long counted(long value, const Tally& runs);

/// Adds to `started`, keeps its slot until something is added to `gate`, and returns its attempt.
long hold(const Tally& started, const Tally& gate);

/// Like `hold`, but also ends when it is asked to stop, and then adds to `started` a second time.
long heed_stop(const Tally& started, const Tally& gate);

/// Pauses the tree walk in the middle of a tree on one worker, so that a fault is sure to hit work in progress.
struct Trap {
  std::string worker{};  ///< Empty: no trap.
  Tally sprung{};
  Tally gate{};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(worker, sprung, gate);
  }
};

inline constexpr long tasks_per_input = 900;

/// Starts the tree walk, and returns the future of its sum.
[[nodiscard]] weft::Future<long> start_tree_walk(const weft::Client& client, long inputs, const Trap& trap = {});
[[nodiscard]] long tree_walk_answer(long inputs);

}  // namespace e2e
