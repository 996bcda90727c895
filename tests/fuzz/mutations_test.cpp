#include <random>

#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace {

void mutate_samples(const fuzz::Target& target) {
  std::mt19937 random{1};  // NOLINT(cert-msc51-cpp): the same mutations in every run.
  int refused = 0;
  for (const std::string& sample : target.samples()) {
    REQUIRE(target.run(sample));
    for (int round = 0; round < 1000; ++round) {
      CAPTURE(round);
      std::string input = sample;
      // Most of a long sample is payload, so the changes go near its start.
      for (auto changes = 1 + random() % 3; changes > 0; --changes) {
        char& byte = input[random() % std::min<std::size_t>(input.size(), 600)];
        byte = static_cast<char>(random() % 2 == 0 ? random() : byte + 1);
      }
      if (random() % 8 == 0) input.resize(random() % input.size());
      REQUIRE_NOTHROW(refused += target.run(input) ? 0 : 1);
    }
  }
  CHECK(refused > 0);
}

}  // namespace

TEST_CASE("mutated streams give the same frames however they are read") { mutate_samples(fuzz::framing); }
TEST_CASE("mutated and replayed handshakes never authenticate") { mutate_samples(fuzz::handshake); }
TEST_CASE("mutated reports leave the scheduler sound") { mutate_samples(fuzz::messages); }
TEST_CASE("mutated values decode or give an error") { mutate_samples(fuzz::values); }
