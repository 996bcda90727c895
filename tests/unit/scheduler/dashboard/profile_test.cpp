// Profiles of stacks, and the route that collects them.

#include <array>
#include <nlohmann/json.hpp>

#include "scheduler/dashboard/profile/profile_route.hpp"
#include "tests/support/catch.hpp"

using namespace std::chrono_literals;
using namespace weft::detail;
using namespace weft::detail::dashboard;

namespace {

using State = StackProfile::State;
constexpr Time asked = Time{} + 1h;

void add(StackProfile& profile, const std::string& root, const std::string& leaf, State state) {
  const StackProfile::Frame first{root, "task " + root};
  const StackProfile::Frame second{leaf, leaf + "()"};
  profile.add(std::array{&first, &second}, state, 100ms);
}

struct Route {
  Route() {
    samples.duration = 200ms;
    add(samples, "fit;\n", "solve\xff", State::computing);
    add(samples, "load", "read", State::blocked);
  }

  /// The response to a request for the worker "w", during which it sends two batches, and another worker one.
  Response ask(std::map<std::string, std::string> query) {
    query.insert({"worker", "w"});
    if (std::optional<Response> refusal = route.serve({.query = query}, asked, asked)) return *refusal;
    for (const char* worker : {"w", "other", "w"}) route.on_samples(worker, samples.encode());
    const Time deadline = route.next_deadline();
    CHECK(!route.serve({.query = query}, asked, deadline - 1ms));
    return route.serve({.query = query}, asked, deadline).value();
  }

  StackProfile samples;
  std::vector<Duration> starts;
  ProfileRoute route{[this](const std::string&, Duration duration) { starts.push_back(duration); }};
};

}  // namespace

TEST_CASE("a full profile keeps each task's time, and says that it dropped stacks") {
  StackProfile profile;
  for (std::size_t i = 0; i < 2 * StackProfile::max_stacks; ++i)
    add(profile, "task", std::to_string(i), State::computing);
  CHECK(profile.stacks().size() <= StackProfile::max_stacks + 1);
  CHECK(profile.frames().back().name == "(dropped)");
  StackProfile::Time total{};
  for (const auto& [stack, time] : profile.stacks()) total += stack.frames.front() == 0 ? time : 0ms;
  CHECK(total == 2 * StackProfile::max_stacks * 100ms);
}

TEST_CASE("a malformed profile adds nothing") {
  StackProfile profile;
  CHECK(!profile.merge("\xff"));
  CHECK(!profile.merge("\x08\x01\x1a\x03\x0a\x01\x07"));  // A stack with a frame that is not there.
  CHECK(profile.duration == 0s);
}

TEST_CASE_METHOD(Route, "a profile has its worker's samples from the time of the request, which is then forgotten") {
  const auto json = nlohmann::json::parse(ask({{"seconds", "1.5"}}).body);
  CHECK(json["seconds"] == 0.4);
  CHECK(json["stacks"][1] == nlohmann::json{{"frames", {2, 3}}, {"state", "blocked"}, {"seconds", 0.2}});
  CHECK(json["frames"][3]["full_name"] == "read()");
  CHECK(starts == std::vector<Duration>{3500ms});
  CHECK(route.next_deadline() == never);
}

TEST_CASE_METHOD(Route, "folded stacks have one line each, whatever the names hold") {
  CHECK(ask({{"format", "folded"}}).body == "fit:\\n;solve\xff 200\nload;read 200\n");
  CHECK(ask({{"format", "folded"}, {"state", "blocked"}}).body == "load;read 200\n");
  samples = {};
  CHECK(ask({{"format", "folded"}}).status == 503);
}

TEST_CASE_METHOD(Route, "a bad request for a profile starts no sampling") {
  const auto [name, value] = GENERATE(table<std::string, std::string>(
      {{"worker", ""}, {"seconds", "16"}, {"seconds", "nan"}, {"seconds", "1s"}, {"format", "svg"}, {"state", "x"}}));
  const Response response = ask({{name, value}});
  CHECK(response.status == 400);
  CHECK_THAT(response.body, ContainsSubstring(name));
  CHECK(starts.empty());
}

TEST_CASE_METHOD(Route, "requests for profiles are limited, and expire if nobody takes the answer") {
  const Request request{.query = {{"worker", "w"}}};
  for (int i = 0; i < 16; ++i) CHECK(!route.serve(request, asked + i * 1ms, asked));
  CHECK(route.serve(request, asked + 1s, asked).value().status == 429);
  route.on_unknown_worker("w");
  CHECK(route.serve(request, asked, asked).value().status == 404);
  route.expire(route.next_deadline());
  CHECK(route.next_deadline() == never);
}
