#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "scheduler/core/shared_state/primitive.hpp"

namespace weft::detail::scheduler {

/// A queue holds this many items unless it is given a capacity, and takes no more once they have this many bytes.
inline constexpr std::uint64_t default_queue_capacity = 1'000'000;
inline constexpr std::uint64_t max_queue_bytes = std::uint64_t{256} << 20;

/// `last_token` is the cluster's latest fencing token.
[[nodiscard]] std::unique_ptr<Primitive> make_primitive(PrimitiveKind kind, std::string name, ItemStore& store,
                                                        std::uint64_t& last_token);

}  // namespace weft::detail::scheduler
