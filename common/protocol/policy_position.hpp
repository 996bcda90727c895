#pragma once

#include <cstdint>

namespace weft::detail {

/// In a message's column of policies, this stands for `actor_call_policy()`, which both ends know. Writing and reading
/// that policy would otherwise lengthen every lone call.
inline constexpr std::uint32_t actor_call_policy_position = UINT32_MAX;

}  // namespace weft::detail
