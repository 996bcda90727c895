// check.sh makes this function an alias of every function that weft uses from other libraries, as if the program had
// its own versions of those libraries.
#include <cstdio>
#include <cstdlib>

extern "C" [[noreturn]] void own_version() {
  std::fputs("weft called a function of the program's own libraries\n", stderr);
  std::abort();
}
