#include <algorithm>
#include <random>

#include "tests/support/catch.hpp"
#include "tests/support/scratch_folder.hpp"
#include "tests/unit/transfer/samples.hpp"
#include "transfer/rdma.hpp"
#include "transfer/serving_queue.hpp"

using namespace weft::detail;
using namespace weft::detail::transfer;
using Request = ServingQueue::Request;

TEST_CASE("every request is served, and the bytes in flight stay within their limits") {
  const unsigned seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random{seed};
  constexpr std::uint64_t budget = 64 * mebibyte;
  ServingQueue queue{budget};
  std::vector<Request> in_flight;
  std::uint64_t asked = 0;
  std::uint64_t served = 0;
  while (asked < 200 || !in_flight.empty()) {
    if (asked < 200 && (in_flight.empty() || random() % 3 != 0)) {
      queue.add({random() % 8, TaskId{++asked}, random() % (std::uint64_t{1} << (17 + random() % 11))});
    } else {
      std::swap(in_flight[random() % in_flight.size()], in_flight.back());
      queue.finish(in_flight.back());
      in_flight.pop_back();
      ++served;
    }
    for (const Request& request : queue.admit()) in_flight.push_back(request);

    std::size_t large_count = 0;
    std::uint64_t large_bytes = 0;
    std::uint64_t small_bytes[8]{};
    for (const Request& request : in_flight) {
      large_count += request.large() ? 1 : 0;
      (request.large() ? large_bytes : small_bytes[request.requester]) += request.size;
    }
    REQUIRE((large_count == 1 || (large_bytes <= budget && large_count <= ServingQueue::max_large)));
    REQUIRE(std::ranges::max(small_bytes) <= ServingQueue::small_allowance);
  }
  CHECK(served == asked);
  CHECK(queue.empty());
}

TEST_CASE("a value that needs the whole budget is not starved by smaller ones") {
  ServingQueue queue{10 * mebibyte};
  for (std::uint64_t id = 1; id <= 20; ++id) queue.add({1, TaskId{id}, 2 * mebibyte});
  const std::vector<Request> first = queue.admit();
  queue.add({2, TaskId{100}, 50 * mebibyte});
  CHECK(queue.blocks_others(1));
  std::vector<Request> next;
  for (const Request& request : first) {
    CHECK(next.empty());
    queue.finish(request);
    next = queue.admit();
  }
  REQUIRE(next.size() == 1);
  CHECK(next[0].requester == 2);
}

TEST_CASE("a node says what keeps it from RDMA") {
  constexpr std::uint64_t unlimited = ~std::uint64_t{0};
  const ScratchFolder root;
  CHECK_THAT(inspect_rdma(root.path(), unlimited).problem, ContainsSubstring("no RDMA adapter"));

  root.write("sys/class/infiniband/mlx5_0/ports/1/state", "1: DOWN\n");
  CHECK_THAT(inspect_rdma(root.path(), unlimited).problem, ContainsSubstring("mlx5_0:1 is DOWN"));
  CHECK_FALSE(inspect_rdma(root.path(), unlimited).has_adapter);

  root.write("sys/class/infiniband/mlx5_1/ports/1/state", "4: ACTIVE\n");
  CHECK(inspect_rdma(root.path(), unlimited).problem.empty());
  const RdmaStatus limited = inspect_rdma(root.path(), 64 << 10);
  CHECK(limited.has_adapter);
  CHECK_THAT(limited.problem, ContainsSubstring("`ulimit -l` is 64,") && ContainsSubstring("--propagate"));
}

TEST_CASE("only adapters count as RDMA devices") {
  CHECK(rdma_devices({{"posix", "memory"}, {"tcp", "ib0"}, {"cma", "memory"}}).empty());
  CHECK(rdma_devices({{"rc_verbs", "mlx5_0:1"}, {"dc_mlx5", "mlx5_0:1"}, {"tcp", "ib0"}, {"rc_mlx5", "mlx5_1:1"}}) ==
        std::vector<std::string>{"mlx5_0:1", "mlx5_1:1"});
}
