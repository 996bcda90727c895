// Cases for a real card, which are skipped without one. CTest also runs them on stand-ins, where the host plays the
// interpreter. cuda/ has the cases for compiled kernels on stand-ins.

#include <csignal>

#include "tests/e2e/array/cases.hpp"
#include "tests/e2e/array/cuda/kernel_status.hpp"
#include "tests/e2e/array/cuda/layouts.hpp"
#include "tests/e2e/array/expressions.hpp"
#include "tests/support/skip.hpp"

namespace {

std::optional<weft::Client> cluster_with_cards(const weft::Options& options = {.gpus = "auto"}) {
  weft::Client client = e2e::start(options);
  if (client.scheduler_info().find("\"uuid\"") != std::string::npos) return client;
  skip_without_gpu();
  return std::nullopt;
}

}  // namespace

TEST_CASE("arrays use the cards that there are, unless told not to", "[card]") {
  if (!cluster_with_cards()) return;
  const std::optional<weft::Client> client = e2e::start({.nworkers = 2, .gpus = "0"});
  const Array x = sqrt(random({1000}, {}, 1));
  CHECK(is_from_card(x.compute(*client)));
  CHECK(!is_from_card(x.compute(client->with({.gpus = 0}))));
  CHECK(!is_from_card(x.compute(e2e::on(*client, "worker-1"))));
  // The task holds a card, so its own chunks must not wait for that one.
  const auto nested = [] { return (arange(100, {7}) + 1).sum().compute(weft::get_client()).item<long>(); };
  CHECK(client->with({.gpus = 1}).submit(nested).get() == 5050);
}

TEST_CASE("a computation that starts before any worker has joined still finds the card", "[card]") {
  if (!cluster_with_cards()) return;
  const weft::Client client = e2e::start({.nworkers = 1, .gpus = "0"});
  const weft::WorkerInfo first = client.workers().at(0);
  e2e::send_signal(first.pid, SIGKILL);
  e2e::wait_until("the worker is gone", [&] { return e2e::worker_pid(client, first.name) != first.pid; });
  CHECK(is_from_card(sqrt(random({1000}, {}, 1)).compute(client)));
}

TEST_CASE("on a card, random expressions agree with a plain reference", "[card]") {
  const std::optional<weft::Client> client = cluster_with_cards();
  if (!client) return;
  for (unsigned seed = 1000; seed < 1012; ++seed) REQUIRE_NOTHROW(check_random_expressions(*client, seed));
}

TEST_CASE("a card gives the processor's results", "[card]") {
  const std::optional<weft::Client> client = cluster_with_cards();
  if (!client) return;
  const Array x = random({60, 500, 10}, {25, 300, 5}, 1), y = random(x.shape(), {60, 200, 10}, 2);
  CHECK(card_against_host(*client, x * y + x / 3, 0) == nothing);
  CHECK(card_against_host(*client, (arcsin(x) + arccos(y)).sum({1, 2}), 4) == nothing);
  CHECK(card_against_host(*client, x.persist(*client).var({0, 1}), 100) == nothing);
  CHECK(card_against_host(*client, random({700'000}, {}, 3).sum(), 1) ==
        nothing);  // For the interpreter, three rounds of merging.

  for (const DType dtype : {DType::float32, DType::float64}) {
    const Array v = (row({0.0, 0.3, -0.9, 1.0, 2.5, -40.0, 1e4, 1e30, inf, -inf, undefined}, 11)).astype(dtype);
    const Array w = v.slice({{}, Slice::newaxis()});
    for (const Array& z :
         {cbrt(v), exp(v),     exp2(v),    expm1(v),   log(v),      log2(v),       log10(v),   log1p(v),
          sin(v),  cos(v),     tan(v),     arcsin(v),  arccos(v),   arctan(v),     sinh(v),    cosh(v),
          tanh(v), arcsinh(v), arccosh(v), arctanh(v), power(v, w), arctan2(v, w), hypot(v, w)})
      CHECK(card_against_host(*client, z, 10) == nothing);
    for (const Array& z : {sqrt(v), rint(v), ceil(v), trunc(v), sign(v), -v, v % w, floor_divide(v, w), minimum(v, w),
                           v.astype(DType::int32), v.astype(DType::int64), v == w})
      CHECK(card_against_host(*client, z, 0) == nothing);
  }
}

TEST_CASE("on a card, every loop of the kernels gives the processor's results", "[card]") {
  const std::optional<weft::Client> client = cluster_with_cards();
  if (!client) return;
  for (const auto check : {check_row_layouts, check_column_layouts, check_tile_layouts, check_every_operation})
    check(*client);
  // A kernel that failed its check would have given the interpreter's right answers.
  CHECK(kernel_status(*client)["problem"] == "");
}

TEST_CASE("what the kernel cannot do runs on the processor", "[card]") {
  const std::optional<weft::Client> client = cluster_with_cards();
  if (!client) return;
  const weft::Client cards = client->with({.gpus = 1});
  CHECK_THROWS_WITH(power(arange(3), arange(3) - 1).compute(cards), ContainsSubstring("negative integer power"));
  CHECK(mismatch(cards, ones({2, 2, 2, 2, 2, 2, 2}).transpose().sum(), {128.0}) == nothing);

  std::vector<Array> terms;  // Each is used twice, far apart, so all of them are live at once.
  Array total = arange(2);
  for (int i = 0; i < 40; ++i) total = total + terms.emplace_back(arange(2) + i);
  for (const Array& term : terms) total = total - term;
  CHECK(mismatch(cards, total, {0L, 1L}) == nothing);
}

TEST_CASE("persisted chunks may exceed the card's limit", "[card]") {
  const std::optional<weft::Client> client = cluster_with_cards({.gpus = "auto", .device_memory_limit = "2MiB"});
  if (!client) return;
  const Array x = random({8, 100'000}, {1, -1}, 1);
  const Array doubled = (x * 2).persist(*client).map_blocks([](Block block) {
    block.data<double>()[0] += 1;
    return block;
  });
  CHECK(mismatch(*client, rint(doubled - 2 * x).sum(), {8.0}) == nothing);
}
