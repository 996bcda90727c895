// Describes itself as an OpenBLAS that was built without threads and without locks, and has no other function.

extern "C" [[gnu::visibility("default")]] const char* openblas_get_config() {
  return "OpenBLAS 0.3.21 DYNAMIC_ARCH NO_AFFINITY SINGLE_THREADED";
}
