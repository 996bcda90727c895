#include "common/containers/slab.hpp"

#include <unistd.h>

#include <array>
#include <random>

#include "common/memory/pages.hpp"
#include "tests/support/catch.hpp"

using namespace weft::detail;

TEST_CASE("records in a slab never overlap, and their memory goes back") {
  using Record = std::array<std::uint64_t, 125>;
  constexpr std::uint64_t count = 40'000;
  Slab<Record> slab;
  std::vector<Record*> records(count);
  std::mt19937 random{1};
  for (std::uint64_t i = 0; i < 3 * count; ++i) {
    const std::uint64_t place = i < count ? i : random() % count;
    if (records[place] != nullptr) slab.destroy(*records[place]);
    records[place] = &slab.make();
    records[place]->fill(place);
  }
  [[maybe_unused]] const std::uint64_t full = resident_bytes(::getpid());
  std::uint64_t intact = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    intact += records[i]->front() == i && records[i]->back() == i;
    slab.destroy(*records[i]);
  }
  CHECK(intact == count);
#ifndef __SANITIZE_ADDRESS__  // The sanitizer holds freed memory back.
  CHECK(resident_bytes(::getpid()) < full - count * sizeof(Record) * 3 / 4);
#endif
}
