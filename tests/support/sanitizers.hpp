#pragma once

/// Whether a sanitizer's own memory counts in every process, so that resident memory says nothing about weft.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool is_sanitized = true;
#else
inline constexpr bool is_sanitized = false;
#endif
