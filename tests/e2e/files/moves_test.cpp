// Tests that pad, roll, take and concatenate read the right parts of files.

#include "tests/e2e/files/support.hpp"

using namespace files;
using e2e::Sandbox;

TEST_CASE_METHOD(Sandbox, "elements that are moved as they are read are those of the array in memory") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const wa::Array x = wa::random({20, 15, 40}, {7, 8, 30}, 1);
  const auto moves = [](const wa::Array& a) {
    return std::vector{pad(a, 9, {.mode = wa::PadMode::reflect}), pad(a, 2).rechunk({9, 9, 9}),
                       roll(a, {3, -11}, {0, 2}), a.take({19, 0, 0, 0, 5, 6, 7, 12, 10, 8}, 0),
                       wa::concatenate({a, a * 2}, 1).rechunk({20, 4, 25})};
  };
  const std::vector<wa::Block> expected = wa::compute(client, moves(x));
  for (const char* name : {"x.npy", "x.zarr"}) {
    files::write(client, x, path(name));
    const std::vector<wa::Array> moved = moves(files::open(path(name)));
    for (std::size_t i = 0; i < moved.size(); ++i) CHECK(are_same(moved[i].compute(client), expected[i]));
  }
}
