// Users' exception types, and nested exceptions.

#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {
namespace {

struct ParseError : std::runtime_error {
  explicit ParseError(const std::string& file, int at = 0) : std::runtime_error{"cannot parse " + file}, line{at} {}

  int line;
  std::vector<long> context;
  template <class Archive>
  void serialize(Archive& archive) {
    archive(line, context);
  }
};
WEFT_EXCEPTION(ParseError);

struct BadToken : ParseError {
  using ParseError::ParseError;
};

struct StepFailed : std::logic_error {
  using std::logic_error::logic_error;
};
WEFT_EXCEPTION(StepFailed);

struct Code {
  int number = 0;
  weft::Future<long> evidence{};
  template <class Archive>
  void serialize(Archive& archive) {
    archive(number, evidence);
  }
};
WEFT_EXCEPTION(Code);

long parse(long context) {
  BadToken error{"a.txt", 17};
  error.context = numbers(context, 1);
  throw std::move(error);
}
WEFT_TASK(parse);

long parse_in_child() { return weft::get_client().submit(parse, 3).get(); }
WEFT_TASK(parse_in_child);

long wrap(int depth, bool in_child) try {
  if (depth == 1) return parse(3);
  return in_child ? weft::get_client().submit(wrap, depth - 1, true).get() : wrap(depth - 1, false);
} catch (...) {
  std::throw_with_nested(StepFailed{"step " + std::to_string(depth)});
}
WEFT_TASK(wrap);

long throw_code(bool with_future) {
  throw Code{7, with_future ? weft::get_client().submit(inc, 1) : weft::Future<long>{}};
}
WEFT_TASK(throw_code);

// Calls `look` with the future's error while that is being handled.
void with_failure(const weft::Future<long>& future, const std::function<void(const weft::TaskFailed&)>& look) {
  try {
    future.get();
    FAIL("the task should have failed");
  } catch (const weft::TaskFailed& failure) {
    look(failure);
  }
}

std::vector<std::string> texts_of_causes(const std::exception& error) try {
  std::rethrow_if_nested(error);
  return {};
} catch (const weft::TaskFailed& cause) {
  std::vector<std::string> texts = texts_of_causes(cause);
  texts.insert(texts.begin(), cause.what());
  return texts;
}

TEST_CASE_METHOD(Sandbox, "an exception keeps its members through dependents and parents") {
  const weft::Client client = local_cluster(2, 1);
  for (const auto& future :
       {client.submit(parse, 3), client.submit(parse, 3).then(inc), client.submit(parse_in_child)}) {
    with_failure(future, [](const weft::TaskFailed& failure) {
      CHECK_THAT(failure.what(), ContainsSubstring("BadToken: cannot parse a.txt"));
      const ParseError error = failure.as<ParseError>().value();
      CHECK(error.line == 17);
      CHECK(error.context == numbers(3, 1));
      CHECK(error.what() == std::string{"cannot parse a.txt"});
      CHECK_FALSE(failure.as<StepFailed>());
      CHECK(texts_of_causes(failure).empty());
    });
  }
  with_failure(client.submit(parse, large), [](const auto& failure) {
    CHECK(total(failure.template as<ParseError>().value().context) == large_total);
  });
  with_failure(client.submit(throw_code, false),
               [](const weft::TaskFailed& failure) { CHECK(failure.as<Code>().value().number == 7); });
}

TEST_CASE_METHOD(Sandbox, "members that cannot come back are said not to") {
  const CapturedErrors errors{path("errors")};
  const weft::Client client = local_cluster(1, 1);
  with_failure(client.submit(throw_code, true), [](const weft::TaskFailed& failure) {
    CHECK_THAT(failure.what(), ContainsSubstring("could not be sent: it holds a future"));
    CHECK_FALSE(failure.as<Code>());
  });
  with_failure(client.submit(parse, 3'000'000), [](const weft::TaskFailed& failure) {
    CHECK_THAT(failure.what(), ContainsSubstring("cannot parse a.txt") && ContainsSubstring("the limit is 16"));
    CHECK_FALSE(failure.as<BadToken>());
  });
  CHECK(errors.count("Add WEFT_EXCEPTION(") == 1);
}

TEST_CASE_METHOD(Sandbox, "nested exceptions keep their causes, within a task and across tasks") {
  const weft::Client client = local_cluster(1, 1);
  const bool in_child = GENERATE(false, true);
  with_failure(client.submit(wrap, 2, in_child), [](const weft::TaskFailed& failure) {
    CHECK_THAT(failure.what(), Catch::Matchers::Matches(".*StepFailed: step 2\ncaused by .*step 1\ncaused by .*a.txt"));
    CHECK(failure.as<StepFailed>().value().what() == std::string{"step 2"});
    CHECK(failure.as<ParseError>().value().line == 17);
    const std::vector<std::string> causes = texts_of_causes(failure);
    REQUIRE(causes.size() == 2);
    CHECK_THAT(causes[0], ContainsSubstring("step 1"));
    CHECK_THAT(causes[1], ContainsSubstring("a.txt"));
  });
  with_failure(client.submit(wrap, 100, in_child),
               [](const weft::TaskFailed& failure) { CHECK(failure.as<ParseError>().value().line == 17); });
}

}  // namespace
}  // namespace e2e
