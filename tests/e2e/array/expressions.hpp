#pragma once

#include <weft/weft.hpp>

/// Builds random expressions step by step, over random shapes, types and chunks, and compares each step with
/// reference.hpp. Throws std::runtime_error, with the seed and the steps, at the first difference.
void check_random_expressions(const weft::Client& client, unsigned seed);
