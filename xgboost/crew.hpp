#pragma once

#include <optional>
#include <string>
#include <vector>

#include <weft/client.hpp>

namespace weft::detail::boosting {

/// Who trains.
struct Crew {
  int size = 0;
  int threads = 1;
  bool uses_gpus = false;
  std::vector<std::string> workers{};  ///< Empty if any that the client allows will do.
};

/// Looks at the workers that the client's options allow, after waiting for the first. `device` is the user's
/// parameter, or empty. Throws Error if that asks for what XGBoost cannot do.
[[nodiscard]] Crew choose_crew(const Client& client, const std::string& device, std::optional<int> size);

}  // namespace weft::detail::boosting
