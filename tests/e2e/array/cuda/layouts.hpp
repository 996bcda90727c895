#pragma once

#include <weft/client.hpp>

/// Each of these compares a GPU's results with the CPU's, for arrays that take the kernels down one of their
/// loops. The lengths leave remainders, and are long enough for reductions across warps, blocks and launches.
void check_row_layouts(const weft::Client& client);
void check_column_layouts(const weft::Client& client);
void check_tile_layouts(const weft::Client& client);
/// Checks every operation in every type, fused into a few programs.
void check_every_reduction(const weft::Client& client);
void check_every_operation(const weft::Client& client);
