// Task Bench's patterns in plain MPI: each step is one exchange of just the points that the other rank takes.

#include <set>

#include "bench/peers/two_ranks.hpp"

namespace bench {
namespace {

struct Exchange {
  std::vector<long> sent;
  std::vector<long> received;
};

// The exchange before each step of the pattern's period, which begins with step 1.
std::vector<Exchange> plan_exchanges(const Pattern& pattern, int rank) {
  std::vector<Exchange> exchanges;
  for (long step = 1; step <= pattern.period(); ++step) {
    std::set<long> crossing;
    for (long to = 0; to < pattern.width(); ++to) {
      for (const long from : pattern.inputs(step, to)) {
        if (owner_of(pattern, from) != owner_of(pattern, to)) crossing.insert(from);
      }
    }
    Exchange& exchange = exchanges.emplace_back();
    for (const long from : crossing)
      (owner_of(pattern, from) == rank ? exchange.sent : exchange.received).push_back(from);
  }
  return exchanges;
}

Row compute(const Pattern& pattern, const std::vector<Exchange>& exchanges, long steps, long rounds) {
  const int rank = own_rank();
  const long half = pattern.width() / 2;
  Row row(pattern.width()), next(row), out(half), in(half), inputs;
  for (long step = 0; step < steps; ++step, row.swap(next)) {
    if (const Exchange* exchange = step == 0 ? nullptr : &exchanges[(step - 1) % pattern.period()];
        exchange != nullptr && !exchange->sent.empty()) {
      std::ranges::transform(exchange->sent, out.begin(), [&](long point) { return row[point]; });
      MPI_Sendrecv(out.data(), static_cast<int>(exchange->sent.size()), MPI_UINT64_T, 1 - rank, 0, in.data(),
                   static_cast<int>(exchange->received.size()), MPI_UINT64_T, 1 - rank, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      for (std::size_t i = 0; i < exchange->received.size(); ++i) row[exchange->received[i]] = in[i];
    }
    for (long point = rank * half; point < (rank + 1) * half; ++point) {
      inputs.clear();
      for (const long from : pattern.inputs(step, point)) inputs.push_back(row[from]);
      next[point] = compute_point(inputs, point, rounds);
    }
  }
  share_halves(row);
  return row;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const bench::Pattern pattern = bench::pattern_from(argc, argv);
  MPI_Init(&argc, &argv);
  const auto exchanges = bench::plan_exchanges(pattern, bench::own_rank());
  const bench::Granularity found = bench::measure_granularity(
      pattern, [&](long steps, long rounds) { return bench::compute(pattern, exchanges, steps, rounds); },
      bench::first_ranks);
  const int status = bench::own_rank() == 0 ? bench::print_report("mpi", found) : 0;
  MPI_Finalize();
  return status;
}
