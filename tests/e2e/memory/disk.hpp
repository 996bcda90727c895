#pragma once

#include <cstdint>

#include "tests/e2e/support/waiting.hpp"

/// Tasks that make their worker's disk misbehave. This program's own pwritev and pread replace the C library's.
namespace e2e::disk {

/// Makes the disk full, in the middle of a write, after this many more bytes.
void fill_after(std::uint64_t bytes);

/// Each write adds to `stuck`, and then hangs until something is added to `gate`.
void hang(const Tally& stuck, const Tally& gate);

/// How many reads and writes there have been.
long calls();

}  // namespace e2e::disk
