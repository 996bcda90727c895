// A user's library with a CUDA runtime of its own, in which it leaves an error.

#include <weft/cuda.hpp>

extern "C" void choose_no_such_device() { cudaSetDevice(99); }
