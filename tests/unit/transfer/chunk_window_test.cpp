#include "transfer/ucx/chunk_window.hpp"

#include <algorithm>
#include <vector>

#include "tests/support/catch.hpp"

using weft::detail::transfer::ChunkWindow;

TEST_CASE("a full window still lets a sender start, and receivers take turns") {
  ChunkWindow window;
  std::vector<ChunkWindow::Share> receivers(ChunkWindow::max_receivers + 1, {.sends = false});
  std::size_t chunks = 0;
  for (ChunkWindow::Share& share : receivers) {
    while (window.try_add(share)) ++chunks;
  }
  CHECK(chunks == ChunkWindow::max_receivers + ChunkWindow::max_further_chunks);
  CHECK(receivers.front().chunks == ChunkWindow::max_chunks_per_transfer);
  CHECK(receivers.back().chunks == 0);

  ChunkWindow::Share sender{.sends = true};
  CHECK(window.try_add(sender));
  CHECK_FALSE(window.try_add(sender));

  window.shrink(receivers.front(), 1);
  CHECK(window.try_add(sender));
  CHECK_FALSE(window.try_add(receivers.back()));
  window.shrink(receivers.front(), 0);
  CHECK(window.try_add(receivers.back()));
}

TEST_CASE("receivers beyond the limit get as many turns as the others") {
  ChunkWindow window;
  std::vector<ChunkWindow::Share> receivers(3 * ChunkWindow::max_receivers, {.sends = false});
  std::vector<int> turns(receivers.size());
  for (int round = 0; round < 100; ++round) {
    for (std::size_t i = 0; i < receivers.size(); ++i) {
      window.shrink(receivers[i], 0);
      if (window.try_add(receivers[i])) ++turns[i];
    }
  }
  CHECK(std::ranges::max(turns) - std::ranges::min(turns) <= 1);

  for (ChunkWindow::Share& share : receivers) window.remove(share);
  CHECK((window.try_add(receivers[0]) && window.try_add(receivers[0])));
}
