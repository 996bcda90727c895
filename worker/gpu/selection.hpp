#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "worker/gpu/card.hpp"
#include "worker/gpu/grant.hpp"

namespace weft::detail::gpu {

/// The value of --gpus.
struct Request {
  enum class Kind { automatic, none, list };
  Kind kind = Kind::automatic;
  /// Numbers among the cards open to this process, as a CUDA program here counts them, or beginnings of UUIDs.
  std::vector<std::string> list{};

  /// Reads "auto", "none" or "0,GPU-5f3a". Throws Error.
  [[nodiscard]] static Request parse(std::string_view text);
};

/// This process among those that one launcher started on this node to run workers.
struct LocalRank {
  int index = 0;
  int count = 1;
};

struct Selection {
  std::vector<Card> own{};
  /// The variables cannot always tell whether other ranks see the same cards. These are for whichever rank is first
  /// to claim them after its own.
  std::vector<Card> spare{};
  /// The cards of all this node's ranks, if they are known to see the same ones.
  std::vector<Card> shared{};
  std::vector<std::string> warnings{};
  std::string why_none{};  ///< Why there is no card, if so.
  bool refused = false;    ///< Having none is an error: `why_none` names the cause and the fix.
};

/// Whether ending with no usable card is an error, rather than a reason to run on CPUs.
[[nodiscard]] bool needs_gpus(const Request& request, const Grant& grant);

/// Decides which cards this process takes. It does no I/O.
[[nodiscard]] Selection select_cards(const Request& request, const Grant& grant, const Inventory& inventory,
                                     LocalRank rank = {});

}  // namespace weft::detail::gpu
