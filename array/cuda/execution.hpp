#pragma once

#include "array/work.hpp"

/// Runs fused expressions on a worker's GPU: by a compiled kernel, or failing that by the interpreter.
namespace weft::detail::arrays {

[[nodiscard]] bool only_copies(const Program& program);
/// False for work that the kernels cannot do.
[[nodiscard]] bool suits_card(const Work& work);
/// Whether it suits a GPU, and the calling task has one. A mere copy must also fit easily, since the host can make it.
[[nodiscard]] bool runs_on_card(const Work& work, const std::vector<Block>& blocks);

/// The result stays on the GPU.
[[nodiscard]] Block compute_on_card(const Work& work, const std::vector<Block>& blocks);
/// `states` are on the host.
void fold_on_card(const Work& work, const std::vector<Block>& blocks, char* states);

}  // namespace weft::detail::arrays
