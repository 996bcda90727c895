#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/client.hpp>

namespace weft::detail::boosting {

/// How many workers train, with what resources, and which ones.
struct GangPlan {
  int size = 0;
  int threads = 1;
  bool uses_gpus = false;
  /// The names of the workers. Empty if any worker that the client allows will do.
  std::vector<std::string> workers{};
};

/// Plans the gang from the workers that the client's options allow, after waiting for a first one. `device` is the
/// user's parameter of that name, or empty. Throws Error if `device` asks for something that this libxgboost cannot do.
[[nodiscard]] GangPlan plan_gang(const Client& client, const std::string& device, std::optional<int> size);

}  // namespace weft::detail::boosting
