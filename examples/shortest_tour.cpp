// A search with a shared best value. Nested tasks look for the shortest round trip through some cities, by branch and
// bound. A weft::Variable holds the best tour so far, and every task prunes the paths that cannot beat it.

#include <algorithm>
#include <array>
#include <cmath>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

#include <weft/weft.hpp>

constexpr int cities = 12;
constexpr int cities_in_last_task = 3;  // A task whose path has this many cities searches the rest by itself.

int road(int from, int to) {
  static const auto places = [] {
    std::mt19937 random{1};  // Every process draws the same map.
    std::array<std::array<int, 2>, cities> drawn{};
    for (auto& place : drawn) std::ranges::generate(place, [&] { return static_cast<int>(random() % 1000); });
    return drawn;
  }();
  const int dx = places[from][0] - places[to][0];
  const int dy = places[from][1] - places[to][1];
  return static_cast<int>(std::ceil(std::sqrt(dx * dx + dy * dy)));  // Rounded up, no detour is shorter than a road.
}

// A round trip from city 0 through some of the others. Adding a city never shortens it.
struct Tour {
  std::vector<int> stops{0};
  int length = 0;

  [[nodiscard]] Tour with(int city) const {
    Tour longer = *this;
    longer.stops.push_back(city);
    longer.length += road(stops.back(), city) + road(city, 0) - road(stops.back(), 0);
    return longer;
  }

  [[nodiscard]] std::vector<Tour> branches() const {
    std::vector<Tour> all;
    for (int city = 1; city < cities; ++city) {
      if (std::ranges::count(stops, city) == 0) all.push_back(with(city));
    }
    std::ranges::sort(all, {}, &Tour::length);
    return all;
  }
};

// The number of complete tours that begin with this many stops.
long completions(long stops) { return stops == cities ? 1 : (cities - stops) * completions(stops + 1); }

// Returns how many complete tours it has pruned. `known` is this task's copy of the best one: an old copy only prunes
// less, so the inner loop need not ask the scheduler.
long search_alone(const Tour& tour, const weft::Variable<Tour>& best, Tour& known) {
  if (std::ssize(tour.stops) == cities) {
    // If another task has changed the variable, compare_exchange fails and updates `known`.
    while (tour.length < known.length) {
      if (best.compare_exchange(known, tour)) known = tour;
    }
    return 0;
  }
  if (tour.length >= known.length) return completions(std::ssize(tour.stops));
  long pruned = 0;
  for (const Tour& branch : tour.branches()) pruned += search_alone(branch, best, known);
  return pruned;
}

long search(const Tour& tour, const weft::Variable<Tour>& best) {
  Tour known = best.get();
  if (tour.length >= known.length || tour.stops.size() == cities_in_last_task) return search_alone(tour, best, known);
  weft::Client client = weft::get_client();
  const std::vector<long> pruned = client.gather(client.map(search, tour.branches(), best));
  return std::reduce(pruned.begin(), pruned.end());
}
WEFT_TASK(search);

int main(int argc, char** argv) {
  weft::Client client = weft::init(argc, argv);

  Tour in_order;
  for (int city = 1; city < cities; ++city) in_order = in_order.with(city);
  const weft::Variable<Tour> best{client, "best tour"};
  best.set(in_order);

  const long pruned = client.submit(search, Tour{}, best).get();

  const Tour shortest = best.get();
  std::cout << "The shortest tour has length " << shortest.length << ":";
  for (const int city : shortest.stops) std::cout << ' ' << city;
  std::cout << ".\nOf " << completions(1) << " tours, " << pruned << " were pruned and " << completions(1) - pruned
            << " were measured.\n";
  return shortest.length == 2734 ? 0 : 1;  // The optimum, as dynamic programming finds it.
}
