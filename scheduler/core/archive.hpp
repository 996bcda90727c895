#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/protocol/messages.hpp"

/// What the scheduler's core asks of the checkpoint store, and what it hears back.
namespace weft::detail {

/// Whom an upload is for, if it is for the checkpoint.
inline constexpr PeerId archive_peer{max_peers + 1};

/// Names a call in every run: a hash of its function's name, its arguments and the keys of the futures among them.
struct Key {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): the 0 that <=> compares with.

  template <class H>
  friend H AbslHashValue(H state, const Key& key) {  // NOLINT(readability-identifier-naming): Abseil's name.
    return H::combine(std::move(state), key.low);
  }
};

/// What a lookup found.
struct Archived {
  std::uint64_t size = 0;
  std::optional<Value> value{};  ///< If it is small. A large one is loaded when somebody wants it.
};

/// The store works through these in the order of their batches, so a lookup finds what was saved before it.
struct ArchiveOrders {
  struct Save {
    Key key;
    FunctionId function;
    Value value;
    bool large;  ///< The core waits for `saved`.
  };
  struct Load {
    Key key;
    TaskId id;
    PeerId receiver;
    std::uint64_t charge = 0;  ///< To the core's budget.
  };

  std::vector<Save> saves;
  std::vector<Key> lookups;  ///< Each is answered with `looked_up`.
  std::vector<Load> loads;   ///< Each is answered with `loaded` or `load_failed`.

  [[nodiscard]] bool empty() const { return saves.empty() && lookups.empty() && loads.empty(); }
};

struct DurableCounts {
  std::uint64_t submitted = 0;
  std::uint64_t reused = 0;  ///< Found in the store.
  std::uint64_t saved = 0;   ///< Handed to the store.
};

}  // namespace weft::detail
