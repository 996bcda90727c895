// A user's library that links its own copy of the CUDA runtime, and leaves an unchecked error in that copy.

#include <weft/cuda.hpp>

extern "C" void choose_no_such_device() { cudaSetDevice(99); }
