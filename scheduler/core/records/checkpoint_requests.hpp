#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/protocol/messages.hpp"

namespace weft::detail::scheduler {

/// The receiver that an upload names when the value is for the checkpoint.
inline constexpr PeerId checkpoint_peer{max_peers + 1};
/// The same, when the value is for a backup.
inline constexpr PeerId backup_peer{max_peers + 2};

/// Identifies a call across runs: a hash of the function's name, the arguments, and the keys of the futures among them.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): the 0 that <=> compares with.

  template <class H>
  friend H AbslHashValue(H state, const Key& key) {  // NOLINT(readability-identifier-naming): Abseil's name.
    return H::combine(std::move(state), key.low);
  }
};

/// The result that a lookup found in the checkpoint.
struct CheckpointHit {
  std::uint64_t size = 0;
  std::optional<Value> value{};  ///< Set for a small result. A large result is loaded only when a peer asks for it.
};

/// What a checkpoint keeps beside the results so that they can be forgotten by label.
struct LabelNotes {
  struct Label {
    std::string text;
    Key call;
  };
  /// The call `parent` has submitted `child`, itself or through tasks that are neither durable nor labelled.
  struct Link {
    Key parent;
    Key child;
  };

  std::vector<Label> labels{};
  std::vector<Link> links{};

  [[nodiscard]] bool empty() const { return labels.empty() && links.empty(); }
  void take_from(LabelNotes& other) {
    for (Label& label : other.labels) labels.push_back(std::move(label));
    links.insert(links.end(), other.links.begin(), other.links.end());
    other = {};
  }
};

/// A batch of requests from the core to the checkpoint store. The store handles batches in order, so a lookup finds
/// every result that was saved before it.
struct CheckpointRequests {
  struct Save {
    Key key;
    FunctionId function;
    Value value;
    bool large;  ///< The store must answer a large save with SchedulerCore::saved.
  };
  struct Load {
    Key key;
    TaskId id;
    PeerId receiver;
    std::uint64_t charge = 0;  ///< The bytes that this load counts for in the LoadQueue's budget.
  };

  std::vector<Save> saves;
  std::vector<Key> lookups;  ///< The store answers each with SchedulerCore::looked_up.
  std::vector<Load> loads;   ///< The store answers each with SchedulerCore::loaded or SchedulerCore::load_failed.
  LabelNotes label_notes{};

  [[nodiscard]] bool empty() const { return saves.empty() && lookups.empty() && loads.empty() && label_notes.empty(); }
};

/// Counts of durable tasks.
struct DurableCounts {
  std::uint64_t submitted = 0;
  std::uint64_t reused = 0;  ///< Results that were found in the store.
  std::uint64_t saved = 0;   ///< Results that were handed to the store.
};

}  // namespace weft::detail::scheduler
