#pragma once

#include <cstddef>  // For the standard library's macros.

/// Marks what libweft exports. Everything else in it is hidden.
#define WEFT_API __attribute__((visibility("default")))

// Strings and vectors pass between a program and libweft, and these settings change their layout. Each file calls the
// functions that are named for its own settings, and libweft defines only those for its own, so the linker names a
// mismatch.
#if !defined(__GLIBCXX__)
#define WEFT_DETAIL_STRING_ABI this_file_needs_a_libweft_built_without_libstdcxx
#elif _GLIBCXX_USE_CXX11_ABI
#define WEFT_DETAIL_STRING_ABI this_file_needs_a_libweft_built_with_GLIBCXX_USE_CXX11_ABI_1
#else
#define WEFT_DETAIL_STRING_ABI this_file_needs_a_libweft_built_with_GLIBCXX_USE_CXX11_ABI_0
#endif
#ifdef _GLIBCXX_DEBUG
#define WEFT_DETAIL_CONTAINER_ABI this_file_needs_a_libweft_built_with_GLIBCXX_DEBUG
#else
#define WEFT_DETAIL_CONTAINER_ABI this_file_needs_a_libweft_built_without_GLIBCXX_DEBUG
#endif

namespace weft::abi_mismatch {

WEFT_API bool WEFT_DETAIL_STRING_ABI() noexcept;
WEFT_API bool WEFT_DETAIL_CONTAINER_ABI() noexcept;
[[maybe_unused]] static const bool is_ruled_out = WEFT_DETAIL_STRING_ABI() && WEFT_DETAIL_CONTAINER_ABI();

}  // namespace weft::abi_mismatch
