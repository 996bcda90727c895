#pragma once

#include "worker/gpu/compiler/nvrtc.hpp"

namespace weft::detail::arrays::cuda {

/// The text of every header that generated source includes, as it was when weft was built.
[[nodiscard]] std::span<const gpu::SourceHeader> device_headers();

}  // namespace weft::detail::arrays::cuda
