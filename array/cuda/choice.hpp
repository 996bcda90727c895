#pragma once

#include <weft/client.hpp>

namespace weft::detail::arrays {

/// Whether the client's options, or else its workers, call for GPUs. It may wait for the first worker.
[[nodiscard]] bool should_use_cards(const Client& client);

}  // namespace weft::detail::arrays
