#pragma once

#include <string>

#include "common/protocol/messages.hpp"

/// Batches as text, for following one scenario. A task is written as its submitter and number.
namespace sim {

[[nodiscard]] std::string describe(const weft::detail::Report& report);
[[nodiscard]] std::string describe(const weft::detail::Orders& orders);

}  // namespace sim
