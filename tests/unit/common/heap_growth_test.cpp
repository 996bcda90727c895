#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <thread>
#include <vector>

#include <weft/detail/bytes.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/skip.hpp"

using namespace weft::detail;

namespace {

char* page_of(char* address) {
  return address - reinterpret_cast<std::uintptr_t>(address) % static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
}

bool is_mapped(char* address) {
  unsigned char state = 0;
  return ::mincore(page_of(address), 1, &state) == 0 && (state & 1) != 0;
}

bool kernel_can_populate() {
  constexpr int populate_for_writing = 23;
  char local = 0;
  return ::madvise(page_of(&local), 1, populate_for_writing) == 0;
}

}  // namespace

TEST_CASE("the pages of values that a thread keeps are mapped before they are written") {
  if (is_sanitized || !kernel_can_populate()) return skip("this case needs glibc's malloc and Linux 5.14.");
  constexpr std::size_t count = 1000;
  constexpr std::size_t size = 16 << 10;
  std::size_t mapped = 0;
  std::thread{[&] {
    std::vector<Bytes> values(count);
    for (Bytes& value : values) {
      value = Bytes::uninitialized(size);
      mapped += is_mapped(value.data() + size / 2);
      std::memset(value.data(), 1, size);
    }
  }}.join();
  CHECK(mapped > count * 3 / 4);
}
