#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/protocol/messages.hpp"

/// The simulator's tasks. What a task does follows from its arguments alone, so its answer can be computed serially.
namespace sim {

using namespace weft::detail;

/// A random number generator whose sequence does not depend on the standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_{seed} {}
  std::uint64_t next();
  std::size_t below(std::size_t limit) { return next() % limit; }
  bool one_in(std::size_t n) { return below(n) == 0; }
  Duration up_to(Duration limit) {
    return Duration{static_cast<Duration::rep>(below(static_cast<std::size_t>(limit.count()) + 1))};
  }

 private:
  std::uint64_t state_;
};

/// What a worker has of a GPU's memory and of the resource "inner", if it has any.
inline constexpr std::uint64_t gpu_bytes = 100;
inline constexpr std::int64_t inner_amount = 100;

/// What a scenario's tasks may do.
struct Features {
  bool crashes = false;
  bool timeouts = false;
  bool scatters = false;
  bool needs = false;  ///< Tasks may ask for several slots, a GPU, resources or a certain worker.
  bool checkpoint = false;
  bool root_gangs = false;   ///< With `needs`, gangs are made of root tasks if this is set, and else of leaf children.
  bool gpu_nesting = false;  ///< With `needs`, tasks with children may take a GPU, and gangs take none.
  bool few_threads = false;  ///< Workers are saturated by a few parked threads.
  bool layered = false;      ///< The root tasks are rows of short tasks that read their neighbours in the row before.
};

/// A simulated task's arguments, from which its script is generated.
struct Arguments {
  enum class Kind : std::uint32_t { ordinary, data, throws, throws_once, crashes, spins, spins_unresponsive };

  std::uint64_t seed = 0;
  std::uint32_t depth = 0;
  Kind kind = Kind::ordinary;
  std::uint32_t joins = 0;  ///< The number of the task's last inputs that are joins, which delay it and are not read.
  std::uint32_t setup = 0;  ///< Unless zero, the low half of the seed of a setup that must have run on the worker.
};

/// A task to submit. It names earlier tasks of the same submitter by position.
struct Submission {
  Arguments arguments;
  std::vector<std::size_t> inputs;
  std::vector<std::size_t> futures;
  TaskPolicyPtr policy;
  std::optional<Arguments> partner{};  ///< The other member of a gang of two. Nobody holds its future.
  bool detached = false;
  std::vector<std::size_t> after_all{};    ///< The task starts only once all of these have succeeded.
  std::vector<std::size_t> after_first{};  ///< The task starts only once one of these has ended.
};

[[nodiscard]] Submission random_submission(Random& random, const Features& features, std::uint32_t depth,
                                           std::size_t earlier, bool is_root);

/// The root task at this position of a layered graph.
[[nodiscard]] Submission layered_submission(Random& random, Features features, std::size_t position, std::size_t width);

/// The arguments of a setup. A few setups throw or crash.
[[nodiscard]] Arguments random_setup(Random& random, const Features& features);

/// Whether the next submission is to be the same as the one before.
[[nodiscard]] inline bool repeats(Random& random, const Features& features) {
  return features.checkpoint && random.one_in(5);
}

/// One action of a task.
struct Step {
  enum class Kind : std::uint8_t { submit, submit_and_cancel, compute, secede, rejoin, get, wait_briefly };

  Kind kind;
  std::size_t child = 0;
  Duration time{};
  Submission submission{};
};

/// All that a task does after it has read its inputs.
struct Script {
  enum class Ending : std::uint8_t { value, value_with_future, forward };

  Script(const Arguments& arguments, const Features& features);

  std::vector<Step> steps;
  Ending ending = Ending::value;
  std::size_t ending_child = 0;
  bool large = false;
};

/// A task's expected outcome.
struct Answer {
  bool failed = false;
  std::uint64_t number = 0;
  std::shared_ptr<const Answer> inner{};  ///< The answer of the future inside the value, if there is one.
};

/// What a task mixes into its own number for a failure that it catches.
inline constexpr std::uint64_t caught = 0xbad;

[[nodiscard]] Answer evaluate_serially(const Submission& submission, const std::vector<Answer>& earlier,
                                       const Features& features);
/// Mixes an answer, and those inside it, into `number`.
[[nodiscard]] std::uint64_t absorb(std::uint64_t number, const Answer& answer);

[[nodiscard]] Value encode(std::uint64_t number, bool large);
[[nodiscard]] std::uint64_t number_in(const Value& value);

}  // namespace sim
