#pragma once

#include <atomic>

/// Code that is compiled with -O2 -g and without frame pointers, as users' programs are.
namespace optimised {

/// Calls `inlined_store`, which writes through the pointer.
void store(int* target);
extern const int line_of_store;

/// Spins in `inlined_wait`.
void spin_until(const std::atomic<bool>& stop);
void read_byte(int descriptor);
/// Recurses through two functions by turns, and then reads.
void descend(int depth, int descriptor);
/// Reads with a frame whose size varies, so that it has a frame pointer after all.
void read_into_alloca(int size, int descriptor);

}  // namespace optimised
