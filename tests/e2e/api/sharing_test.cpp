// Large arguments are shared among calls. Each task must still get exactly what it was given.

#include <algorithm>
#include <functional>
#include <random>

#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

using Words = std::vector<std::string>;

std::size_t checksum(const std::string& first, long input, const Words& words, const std::string& last) {
  std::string all = first + '/' + std::to_string(input) + '/' + last;
  for (const std::string& word : words) all += '/' + word;
  return std::hash<std::string>{}(all);
}
WEFT_TASK(checksum);

/// Repeats calls whose arguments change by one byte now and then, and returns how many gave a wrong result.
long count_wrong_calls(const weft::Client& client, std::uint32_t seed) {
  std::mt19937 random{seed};
  std::string first(300'000, 'a');
  std::string last = first;
  Words words(20'000, "word");
  const weft::Future<long> input = client.submit(inc, 6);
  std::vector<weft::Future<std::size_t>> results;
  std::vector<std::size_t> expected;
  for (int call = 0; call < 60; ++call) {
    if (random() % 4 == 0) ++first[random() % first.size()];
    if (random() % 4 == 0) ++last[random() % last.size()];
    if (random() % 4 == 0) ++words[random() % words.size()][0];
    const Words firsts = random() % 3 == 0 ? Words{first, "short", last} : Words{first};
    if (firsts.size() == 1) results.push_back(client.submit(checksum, first, input, words, last));
    if (firsts.size() != 1)
      std::ranges::move(client.map(checksum, firsts, input, words, last), std::back_inserter(results));
    for (const std::string& each : firsts) expected.push_back(checksum(each, 7, words, last));
  }
  long wrong = 0;
  for (std::size_t i = 0; i < results.size(); ++i) wrong += results[i].get() != expected[i];
  return wrong;
}

TEST_CASE_METHOD(Sandbox, "large arguments that are nearly equal are never mistaken for each other") {
  const weft::Client client = local_cluster(2, 1);
  CHECK(count_wrong_calls(client, 1) == 0);
  CHECK(client.submit([] { return count_wrong_calls(weft::get_client(), 2); }).get() == 0);
}

}  // namespace
}  // namespace e2e
