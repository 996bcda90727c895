#pragma once

#include <weft/weft.hpp>

/// Grows random expressions over random shapes, types and chunks, and compares each step with the plain reference.
/// Throws std::runtime_error, with the seed and the steps, at the first that differs.
void check_random_expressions(const weft::Client& client, unsigned seed);
