#pragma once

#include <string_view>

/// The exit status of a test that was skipped, in C++ and in scripts. CTest's SKIP_RETURN_CODE is the same.
inline constexpr int skipped_status = 77;

/// Says that the current case cannot run here, and why. The caller then returns. The program exits with
/// `skipped_status`, unless an assertion has failed. In CI, `./dev test` accepts no reason but the lack of a GPU.
void skip(std::string_view reason);
inline void skip_without_gpu() { skip("this case needs a GPU."); }
