#include <cmath>

#include <weft/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/unit/client/round_trip.hpp"

namespace values {
namespace {

using nlohmann::json;

struct Request {
  json settings;
  std::vector<json> rows;
  std::optional<json> extra;
};

TEST_CASE("JSON arrives as it was") {
  for (const char* text :
       {"null", "[]", "{}", "[[]]", "[null]", R"([["a", 1]])", R"({"a": [1, -2, 0.5, true, "x", {}]})"})
    CHECK(round_trip(json::parse(text)).dump() == json::parse(text).dump());
  CHECK(round_trip(nlohmann::ordered_json::parse(R"({"z":1,"a":2})")).dump() == R"({"z":1,"a":2})");

  const Request request = round_trip(Request{{{"tol", 0.5}}, {json(1), json::array()}, json("x")});
  CHECK(request.settings["tol"] == 0.5);
  CHECK(json(request.rows).dump() == "[1,[]]");
  CHECK(request.extra->is_string());
  CHECK(survives(std::tuple<json>{json(1)}));
}

TEST_CASE("JSON keeps what its text would lose") {
  CHECK_FALSE(round_trip(json(1)).is_number_unsigned());
  CHECK(round_trip(json(1U)).is_number_unsigned());
  CHECK(std::isnan(round_trip(json(std::nan(""))).get<double>()));
  CHECK(survives(json("\xff")));
  CHECK(survives(json::binary({1, 2})));
  CHECK(round_trip(json::binary({1, 2}, 7)).get_binary().subtype() == 7);
}

TEST_CASE("JSON that is nested too deeply for the stack is an error") {
  const json deep = json::parse(std::string(200'000, '[') + std::string(200'000, ']'));
  CHECK_THROWS_WITH(encoded(deep), ContainsSubstring("nested too deeply"));
}

}  // namespace
}  // namespace values
