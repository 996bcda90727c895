// Tests computations whose results read the same file.

#include "tests/e2e/files/support.hpp"

using e2e::Sandbox;
using namespace files;

TEST_CASE_METHOD(Sandbox, "results that share the reads of a file have the values that they have alone") {
  const weft::Client client = e2e::local_cluster(2, 1);
  const std::string name = GENERATE("x.npy", "x.zarr");
  write(client, wa::random({60, 8, 10}, {7, 5, -1}, 1), path(name));
  const wa::Array x = name == "x.npy" ? wa::from_npy(path(name), {7, 5, -1}) : open(path(name));
  const wa::Array anomaly = x - x.mean({0});
  const std::vector<wa::Array> results{x,
                                       x.var({0}),
                                       x.slice({{{}, {}, -3}, 2}) * 2,
                                       (x.slice({{1, {}}}) - x.slice({{0, -1}})).max({1, 2}),
                                       anomaly.transpose(),
                                       anomaly.std()};
  const std::vector<wa::Block> together = wa::compute(client, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    CAPTURE(i);
    CHECK(are_same(together[i], results[i].compute(client)));
  }
}

TEST_CASE_METHOD(Sandbox, "an array with empty chunks is written") {
  const weft::Client client = e2e::local_cluster(1, 1);
  const std::string name = GENERATE("x.npy", "x.zarr");
  const wa::Array x = wa::arange(5, {3});
  const std::vector<weft::Future<wa::Block>> parts = x.to_futures(client);
  const weft::Future<wa::Block> empty = wa::arange(0).to_futures(client).at(0);
  write(client, wa::from_futures({empty, parts[0], empty, parts[1]}, {{0, 3, 0, 2}}, x.dtype()), path(name));
  CHECK(are_same(open(path(name)).compute(client), x.compute(client)));
}
