#include "common/base/units.hpp"

#include "tests/support/catch.hpp"

using namespace weft::detail;
using namespace std::chrono_literals;

TEST_CASE("sizes are exact, with GB decimal and G and GiB binary") {
  CHECK(parse_bytes("24GB") == 24'000'000'000);
  CHECK(parse_bytes("24GiB") == 24ULL << 30);
  CHECK(parse_bytes("24G") == 24ULL << 30);
  CHECK(parse_bytes(" 1.5 gib ") == 3ULL << 29);
  CHECK(parse_bytes("460.8GB") == 460'800'000'000);
  CHECK(parse_bytes("4.35kB") == 4350);
  CHECK(parse_bytes("1234") == 1234);
  CHECK(parse_bytes("0") == 0);
}

TEST_CASE("what is not a size is refused, with the forms") {
  const std::string text = GENERATE("24XB", "", "GB", "-1G", "1..5G", "1G2", "1 000", "nan", ".");
  CHECK_THROWS_WITH(parse_bytes(text), ContainsSubstring("'" + text + "'") && ContainsSubstring("GiB"));
}

TEST_CASE("a size that overflows is refused") {
  CHECK_THROWS_WITH(parse_bytes("99999999999PB"), ContainsSubstring("too large"));
}

TEST_CASE("durations read with units or as in Slurm") {
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("0.5s") == 500ms);
  CHECK(parse_duration("5m") == 5min);
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("2 days") == 48h);
  CHECK(parse_duration("30") == 30min);
  CHECK(parse_duration("30:05") == 30min + 5s);
  CHECK(parse_duration("8:00:10") == 8h + 10s);
  CHECK(parse_duration("1-2") == 26h);
  CHECK(parse_duration("1-2:03") == 26h + 3min);
  CHECK(parse_duration("1-02:03:04") == 26h + 3min + 4s);
  CHECK(parse_duration("UNLIMITED") == forever);
  CHECK(parse_duration("99999999999999d") == forever);
}

TEST_CASE("what is not a duration is refused, with the forms") {
  const std::string text = GENERATE("", "soon", "-5s", "5x", "1h30", "1:2:3:4", "1:", "1:2-3");
  CHECK_THROWS_WITH(parse_duration(text), ContainsSubstring("HH:MM:SS"));
}

TEST_CASE("sizes and durations are written for people") {
  CHECK(format_bytes(0) == "0 B");
  CHECK(format_bytes(1000) == "1000 B");
  CHECK(format_bytes(3ULL << 29) == "1.5 GiB");
  CHECK(format_bytes((1ULL << 30) - 1) == "1 GiB");
  CHECK(format_bytes(460'800'000'000) == "429.15 GiB");
  CHECK(format_duration(0s) == "0 s");
  CHECK(format_duration(250ms) == "250 ms");
  CHECK(format_duration(1500ms) == "1.5 s");
  CHECK(format_duration(30s) == "30 s");
  CHECK(format_duration(59'990ms) == "1 min");
  CHECK(format_duration(65min) == "1 h 5 min");
  CHECK(format_duration(50h) == "2 d 2 h");
  CHECK(parse_duration(format_duration(65min)) == 65min);
}
