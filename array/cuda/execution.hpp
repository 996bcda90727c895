#pragma once

#include "array/work.hpp"

/// Runs fused expressions on a worker's GPU: by a compiled kernel, or failing that by the interpreter.
namespace weft::detail::arrays {

/// False for work that the kernels cannot do, and for mere copies, which are not worth moving to a GPU.
[[nodiscard]] bool suits_card(const Work& work);
/// Whether it suits a GPU, and the calling task has one.
[[nodiscard]] bool runs_on_card(const Work& work);

/// The result stays on the GPU.
[[nodiscard]] Block compute_on_card(const Work& work, const std::vector<Block>& blocks);
/// `states` are on the host.
void fold_on_card(const Work& work, const std::vector<Block>& blocks, char* states);

/// Does work that only copies elements on this worker's GPU, if all of them are there, whether or not the calling task
/// has reserved it. That spares them two trips over the bus. Nothing for any other work.
[[nodiscard]] std::optional<Block> copy_on_card(const Work& work, const std::vector<Block>& blocks);

}  // namespace weft::detail::arrays
