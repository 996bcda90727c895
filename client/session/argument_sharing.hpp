#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <weft/detail/archive.hpp>

#include "client/session/future_state.hpp"
#include "common/base/time.hpp"
#include "common/protocol/task_policy.hpp"

namespace weft::detail::client {

/// Takes the large parts that many calls have in common out of their arguments. Each such part is scattered once, and
/// becomes an input of those tasks, so it is sent, stored and hashed once. A common argument of `map` is shared from
/// its first task on, and any other block or long argument from its second appearance. Thread-safe. Call it without the
/// session's lock.
class ArgumentSharing {
 public:
  /// A part is remembered for this long after its last use, or longer if its uses have been further apart.
  static constexpr Duration min_idle_timeout = std::chrono::seconds{1};

  /// Scatters a part whose bytes have this hash, and returns its future.
  using Scatter = std::function<Handle(const Bytes& part, std::uint64_t hash)>;

  /// A call's arguments without their shared parts.
  struct Split {
    Value arguments;
    std::vector<Handle> inputs{};  ///< The futures of the shared parts.
    TaskPolicyPtr policy{};        ///< The call's policy, with the places of the parts.
    std::uint64_t hash = 0;        ///< Of the whole arguments, whichever parts are shared.
  };

  /// Finishes the writer. Without `wants_hash`, the result has no hash, and blocks that are not shared are not read.
  [[nodiscard]] Split split(Writer& arguments, TaskPolicyPtr policy, bool wants_hash, const Scatter& scatter);
  /// Forgets the parts that have been idle for too long by `now`. Returns when the next one will be, or `never`.
  Time expire(Time now);

 private:
  struct Part;
  using PartPtr = std::shared_ptr<Part>;
  struct Sighting {
    std::uint64_t fingerprint;
    Time time;
  };

  void split_head(const Writer& arguments, bool wants_hash, const Scatter& scatter, Split& split, SharedParts& parts);
  [[nodiscard]] PartPtr share_range(std::string_view bytes, const Scatter& scatter);
  [[nodiscard]] PartPtr share(const Bytes& block, bool is_common, const Scatter& scatter);
  [[nodiscard]] PartPtr find(const Bytes& block);
  [[nodiscard]] PartPtr find_equal(std::string_view bytes);
  [[nodiscard]] PartPtr add(const Bytes& block, std::optional<Time> last_seen, const Scatter& scatter);
  [[nodiscard]] std::optional<Time> note_sighting(std::string_view bytes);
  [[nodiscard]] TaskPolicyPtr with_parts(const TaskPolicyPtr& policy, SharedParts parts);
  void evict(std::size_t in_use);

  std::mutex mutex_;
  std::deque<PartPtr> parts_;   // The most recently used is first.
  std::deque<Sighting> seen_;   // Recent blocks that were not parts at the time, the latest first.
  TaskPolicyPtr given_policy_;  // The latest call of `with_parts`, so that the tasks of a map share one policy.
  TaskPolicyPtr made_policy_;
};

/// Puts one shared part for each of the places back into a task's arguments. Throws Error if the places make no sense.
[[nodiscard]] Value join_shared_parts(Value arguments, const SharedParts& places, std::span<const Bytes> parts);

}  // namespace weft::detail::client
