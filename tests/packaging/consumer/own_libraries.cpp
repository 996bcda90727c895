// check.sh gives this function the names of those in the libraries that weft uses, as if the program had other
// versions.
#include <cstdio>
#include <cstdlib>

extern "C" [[noreturn]] void own_version() {
  std::fputs("weft called a function of the program's own libraries\n", stderr);
  std::abort();
}
