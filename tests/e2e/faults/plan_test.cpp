// Graphs of short tasks, which are planned ahead and push their results, under the faults that a plan must give way to.

#include <csignal>
#include <numeric>

#include "tests/e2e/faults/cluster.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Cell = std::vector<unsigned long>;
using Row = std::vector<weft::Future<Cell>>;

constexpr int width = 8;
constexpr int steps = 1500;

Cell mix(const Cell& left, const Cell& own, const Cell& right) {
  return Cell(own.size(), 3 * left.front() + 5 * own.back() + 7 * right.front() + 1);
}
WEFT_TASK(mix);

Cell wait_then_pass(const Cell& cell, const Tally& started, const Tally& gate) {
  hold(started, gate);
  return cell;
}
WEFT_TASK(wait_then_pass);

template <class T, class Mix>
std::vector<T> next_row(const std::vector<T>& row, Mix combine) {
  std::vector<T> next;
  next.reserve(width);
  for (int i = 0; i < width; ++i) next.push_back(combine(row[(i + width - 1) % width], row[i], row[(i + 1) % width]));
  return next;
}

struct Stencil {
  Stencil(const weft::Client& cluster, std::size_t cell_size) : client{cluster}, rows(1) {
    for (unsigned long i = 0; i < width; ++i)
      rows[0].push_back(client.submit([](const Cell& cell) { return cell; }, expected.emplace_back(cell_size, i)));
  }
  void add_steps(int count) {
    for (int step = 0; step < count; ++step) {
      rows.push_back(next_row(rows.back(), [&](const auto&... cells) { return client.submit(mix, cells...); }));
      expected = next_row(expected, mix);
    }
  }
  [[nodiscard]] bool gives_the_answer() const { return client.gather(rows.back()) == expected; }

  weft::Client client;
  std::vector<Row> rows;
  std::vector<Cell> expected;
};

TEST_CASE_METHOD(Sandbox, "a planned graph gives the serial answer, and no task is seen done before its inputs") {
  const int slots = GENERATE(1, 2);
  Stencil stencil{local_cluster(3, slots), GENERATE(1U, 600U)};
  stencil.add_steps(steps);
  long out_of_order = 0;
  for (int step = 1; step <= steps; ++step) {
    stencil.rows[step][step % width].wait();
    out_of_order += !stencil.rows[step - 1][(step + 1) % width].done();
  }
  CHECK(out_of_order == 0);
  CHECK(stencil.gives_the_answer());
  stencil.rows.clear();
  await_task_count(stencil.client, "held", 0);
}

TEST_CASE_METHOD(Sandbox, "a planned graph survives the loss of a worker in each of its thirds") {
  Stencil stencil{local_cluster(3, 1), GENERATE(1U, 600U)};
  for (const std::string& name : worker_names(stencil.client)) {
    const pid_t pid = worker_pid(stencil.client, name);
    stencil.add_steps(steps / 3);
    stencil.rows[stencil.rows.size() - steps / 3 + 20][0].wait();
    REQUIRE(::kill(pid, SIGKILL) == 0);
    await_replacement(stencil.client, name, pid);
  }
  CHECK(stencil.gives_the_answer());
}

TEST_CASE_METHOD(Sandbox, "a planned graph goes round a worker that a long task has taken") {
  Stencil stencil{local_cluster(2, 1), 1};
  stencil.add_steps(100);
  const auto slow =
      stencil.client.with({.priority = 1}).submit(wait_then_pass, stencil.rows[50][0], tally("started"), tally("gate"));
  stencil.add_steps(steps);
  tally("started").await();
  CHECK(stencil.gives_the_answer());
  tally("gate").add();
  CHECK_NOTHROW(slow.get());
}

TEST_CASE_METHOD(Sandbox, "a cancel in a planned graph fails what follows from it, and nothing before it") {
  Stencil stencil{local_cluster(2, 1), 1};
  stencil.add_steps(100);
  REQUIRE(stencil.gives_the_answer());
  const Row before = stencil.rows.back();
  const auto held_up = stencil.rows.back()[0] =
      stencil.client.submit(wait_then_pass, before[0], tally("started"), tally("gate"));
  stencil.add_steps(100);
  stencil.rows[101][1].cancel();
  reach_every_worker(stencil.client);
  tally("gate").add();
  for (const auto& cell : stencil.rows.back()) CHECK_THROWS_AS(cell.get(), weft::Cancelled);
  CHECK(held_up.get() == before[0].get());
  CHECK_NOTHROW(stencil.rows[101][7].get());
}

}  // namespace
}  // namespace e2e
