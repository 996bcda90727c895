// A search that submits as results arrive. It looks for the lowest point of a function by branch and bound: each
// result may split its interval in two, and both halves join the stream that the loop is reading.

#include <cmath>
#include <iostream>
#include <limits>
#include <vector>

#include <weft/weft.hpp>

constexpr double max_slope = 4.4;  // No slope of the function below is steeper.
constexpr double tolerance = 1e-3;

struct Probe {
  double middle = 0;
  double radius = 0;
  double height = 0;
};

// This task stands in for something slow, such as a simulation.
Probe probe(double middle, double radius) { return {middle, radius, std::sin(middle) + std::sin(10 * middle / 3)}; }
WEFT_TASK(probe);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);

  Probe best{.height = std::numeric_limits<double>::infinity()};
  int probes = 0;
  auto stream = weft::as_completed(std::vector{client.submit(probe, 5.1, 2.4)});
  for (const weft::Future<Probe>& future : stream) {
    const Probe found = future.get();
    ++probes;
    if (found.height < best.height) best = found;
    if (found.height - max_slope * found.radius > best.height - tolerance)
      continue;  // The interval has no lower point.
    const double half = found.radius / 2;
    stream.add(client.submit(probe, found.middle - half, half));
    stream.add(client.submit(probe, found.middle + half, half));
  }

  std::cout << "The lowest point is " << best.height << " at " << best.middle << ", after " << probes << " probes.\n";
  return std::abs(best.height + 1.8996) < 2 * tolerance ? 0 : 1;
}
