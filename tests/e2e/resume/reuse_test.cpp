// What is, and is not, computed again when a program runs a second time.

#include <filesystem>

#include "tests/e2e/resume/project.hpp"

namespace e2e {
namespace {

TEST_CASE_METHOD(Project, "a second run computes only what is new") {
  const Outcome first = run({"squares=10", "nothing", "plain=20"});
  CHECK(first.output == "285\n0\n400\n");
  CHECK(first.errors.empty());
  CHECK(stored() == Counts{{"square", 10}, {"nothing", 1}});
  const Outcome second = run({"squares=12", "nothing", "plain=20"});
  CHECK(second.output == "506\n0\n400\n");
  CHECK(second.runs == Counts{{"square", 3}});
  CHECK(second.errors.empty());
}

TEST_CASE_METHOD(Project, "equal calls share one result") {
  const Outcome outcome = run({"equal=200,3", "equal=5,3"});
  CHECK(outcome.output == "1800\n45\n");
  CHECK(outcome.runs == Counts{{"square", 1}});
}

TEST_CASE_METHOD(Project, "equal children of different parents run once, whichever workers submit them") {
  const Outcome first = run({"lattice=20,20"});
  CHECK(first.output == "137846528820\n");
  CHECK(first.runs == Counts{{"lattice_paths", 21 * 21 - 1}});
  CHECK(stored() == first.runs);
  CHECK(run({"lattice=21,20"}).runs == Counts{{"lattice_paths", 21}});
}

TEST_CASE_METHOD(Project, "a durable child has its full stack however deeply it is nested") {
  variables["WEFT_NWORKERS"] = "1";
  CHECK(run({"descend=100"}).output == "100\n");
}

TEST_CASE_METHOD(Project, "a finished subtree is not entered again") {
  CHECK(run({"tree=16,0"}).runs == Counts{{"branch", 31}, {"leaf", 16}});
  CHECK(stored() == Counts{{"branch", 31}, {"leaf", 16}});
  CHECK(run({"tree=16,0"}).runs.empty());
  const Outcome doubled = run({"tree=32,0"});
  CHECK(doubled.output == "496\n");
  CHECK(doubled.runs == Counts{{"branch", 32}, {"leaf", 16}});
}

TEST_CASE_METHOD(Project, "a future stands for its producer, and scattered data for its content") {
  const Words steps{"chain=3", "after_plain=5", "scattered=4,1", "scattered=100000,1", "forward=6"};
  const Outcome first = run(steps);
  CHECK(first.output == "81\n18\n10\n5000050000\n36\n");
  Outcome again = run(steps);
  CHECK(again.output == first.output);
  again.runs.erase("series");  // This task is not durable, and may start before its dependent's result is found.
  CHECK(again.runs.empty());

  const Outcome changed = run({"chain=4", "after_plain=6", "scattered=4,2", "scattered=100000,2"});
  CHECK(changed.output == "256\n21\n14\n5000150000\n");
  CHECK(changed.runs == Counts{{"square", 2}, {"series", 1}, {"total", 3}});
}

TEST_CASE_METHOD(Project, "a failure is not kept") {
  CHECK(run({"fragile"}).output == "-1\n");
  write_file(path("fixed"), "");
  CHECK(run({"fragile"}).output == "1\n");
}

TEST_CASE_METHOD(Project, "large results come back to clients and to tasks, and a lost one is computed again") {
  const std::string length = GENERATE("1000", "300000");
  const Outcome first = run({"series=6," + length});
  const Outcome second = run({"series=6," + length, "totals=6," + length});
  CHECK(second.output == first.output + first.output);
  CHECK(second.runs == Counts{{"total", 6}});
  if (length == "1000") return;

  CHECK(std::filesystem::file_size(path("run.db")) < 1'000'000);
  const std::filesystem::path folder = *std::filesystem::directory_iterator{path("run.db-values")};
  std::filesystem::resize_file(folder / "1.value", 100);
  const Outcome third = run({"series=6," + length});
  CHECK(third.output == first.output);
  CHECK(third.runs == Counts{{"series", 1}});
  CHECK_THAT(third.errors, ContainsSubstring("is damaged"));
  CHECK(run({"series=6," + length}).runs.empty());
}

// If each load waited for the scheduler's next tick, this would take minutes.
TEST_CASE_METHOD(Project, "a stored value is loaded as soon as it is wanted") {
  const Outcome first = run({"series=400,200"});
  const Outcome second = run({"one_by_one=400,200"});
  CHECK(second.output == first.output);
  CHECK(second.runs.empty());
}

TEST_CASE_METHOD(Project, "a program that ends at once still saves its last large result") {
  run(Words{"unfetched=3000000"} + GENERATE(Words{}, Words{"exit"}));
  CHECK(stored() == Counts{{"series", 1}});
  CHECK_FALSE(std::filesystem::exists(path("run.db-lock")));
}

TEST_CASE_METHOD(Project, "a rebuilt program reuses named functions and says so, but not lambdas") {
  CHECK(run({"measure", "lambda"}).output == "7\n11\n");
  CHECK(run({"measure", "lambda"}).runs.empty());
  revision = 2;
  const Outcome rebuilt = run({"measure", "lambda"});
  CHECK(rebuilt.output == "7\n12\n");
  CHECK(rebuilt.runs == Counts{{"lambda", 1}});
  CHECK_THAT(rebuilt.errors, ContainsSubstring("another build") && ContainsSubstring("measure.v1"));
}

TEST_CASE_METHOD(Project, "function objects and member functions are keyed by their names and their objects") {
  CHECK(run({"objects=2"}).output == "2122\n");
  const Outcome other_members = run({"objects=2", "objects=3"});
  CHECK(other_members.output == "2122\n3133\n");
  CHECK(other_members.runs == Counts{{"object", 1}, {"member", 1}, {"local", 1}});
  revision = 2;
  CHECK(run({"objects=2"}).runs == Counts{{"local", 1}});
}

TEST_CASE_METHOD(Project, "a changed result type is refused, and the fix that is named works") {
  run({"measure", "squares=2"});
  revision = 3;
  const Outcome refused = run({"measure"}, 1);
  CHECK(refused.output.empty());
  CHECK_THAT(refused.errors,
             ContainsSubstring("measure.v1 was (i64) -> {[char], i64} and is now (i64) -> {[char], f64}") &&
                 ContainsSubstring("--forget measure.v1"));
  CHECK_THAT(run_tool(weft({"checkpoint", "run.db", "--forget", "measure.v1"})), ContainsSubstring("1 result"));
  const Outcome fixed = run({"measure", "squares=2"});
  CHECK(fixed.output == "7\n1\n");
  CHECK(fixed.runs == Counts{{"measure", 1}});
}

TEST_CASE_METHOD(Project, "a changed parameter type is refused, since equal bytes now mean another call") {
  CHECK(run({"doubled"}).output == "-2\n");
  revision = 3;
  CHECK_THAT(run({"doubled"}, 1).errors, ContainsSubstring("doubled was (i32) -> i64 and is now (u32) -> i64"));
}

TEST_CASE_METHOD(Project,
                 "a checkpoint without durable tasks gives a warning, and so do durable tasks without a checkpoint") {
  CHECK_THAT(run({"plain=2"}).errors, ContainsSubstring("nothing is durable"));
  variables.erase("WEFT_CHECKPOINT");
  CHECK(run({"plain=2"}).errors.empty());
  CHECK_THAT(run({"squares=2"}).errors, ContainsSubstring("has no checkpoint"));
}

// Never regenerate the files in version1/. If this test fails, the format, the keys or the encoding of values have
// changed, and users' checkpoints would be lost.
TEST_CASE_METHOD(Project, "a checkpoint of format version 1 is resumed") {
  std::filesystem::copy(SOURCE_FOLDER "/version1", path(""), std::filesystem::copy_options::recursive);
  Outcome outcome = run({"squares=3", "tree=4,0", "chain=3", "after_plain=5", "scattered=4,1", "scattered=9000,1",
                         "series=1,50", "series=1,500", "series=1,8200", "totals=2,4", "nothing", "measure"});
  CHECK(outcome.output == "5\n6\n81\n18\n10\n40504500\n1225\n124750\n33615900\n16\n0\n7\n");
  CHECK(outcome.runs["series"] <= 1);
  outcome.runs.erase("series");
  CHECK(outcome.runs.empty());
}

TEST_CASE_METHOD(Project, "a call has the same key whether or not its large arguments are shared") {
  CHECK(run({"repeat=1,50000", "table=1,50000"}).runs == Counts{{"total", 1}, {"look_up", 1}});
  CHECK(run({"repeat=4,50000", "table=3,50000"}).runs == Counts{{"look_up", 2}});
  CHECK(run({"repeat=4,50001", "table=3,50001"}).runs == Counts{{"total", 1}, {"look_up", 3}});
}

}  // namespace
}  // namespace e2e
