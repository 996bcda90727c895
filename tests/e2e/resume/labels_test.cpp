// `weft checkpoint --labels` and `--forget-label`.

#include <filesystem>

#include "tests/e2e/resume/project.hpp"

namespace e2e {
namespace {

class Labels : public Project {
 public:
  std::string forget(const std::string& label) const {
    return run_tool(weft({"checkpoint", "run.db", "--forget-label", label}));
  }
  [[nodiscard]] std::string listing() const { return run_tool(weft({"checkpoint", "run.db", "--labels"})); }
};

TEST_CASE_METHOD(Labels, "a forgotten label is computed again with its descendants and ancestors, and nothing else") {
  CHECK(run({"study=3"}).output == "15\n");
  CHECK(listing() == "   CALLS  LABEL\n       1  input 0\n       1  input 1\n       1  input 2\n");
  // This ancestor comes in a run that submits no label, since it finds the result of `study`.
  CHECK(run({"review=3"}).runs == Counts{{"review", 1}});

  CHECK_THAT(forget("input 1"), ContainsSubstring("Forgot 3 results of branch"));
  CHECK(stored() == Counts{{"branch", 6}, {"leaf", 4}});
  CHECK_THAT(listing(), !ContainsSubstring("input 1"));
  const Outcome again = run({"review=3"});
  CHECK(again.output == "15\n");
  CHECK(again.runs == Counts{{"review", 1}, {"study", 1}, {"branch", 3}, {"leaf", 2}});
}

TEST_CASE_METHOD(Labels, "a label is no part of a key, and a result has every label that its call has had") {
  run({"squares=3"});
  CHECK_THAT(listing(), ContainsSubstring("has no labels"));
  CHECK(run({"labelled=7,2", "labelled=8,2", "labelled=8,1"}).runs.empty());
  CHECK(run_tool(weft({"checkpoint", "run.db", "--labels", "--json"})) ==
        R"({"labels":[{"label":"input 7","calls":1},{"label":"input 8","calls":2}]})"
        "\n");
  forget("input 7");
  CHECK(stored() == Counts{{"square", 2}});
  forget("input 8");
  CHECK(run({"squares=3"}).runs == Counts{{"square", 2}});
}

TEST_CASE_METHOD(Labels, "labels reach large results and the children of plain tasks, but not dependents") {
  const Words steps{"labelled_large=1,0", "labelled_plain=1,5", "labelled_input=1,3", "odd_label=4"};
  run(steps);
  std::filesystem::rename(path("run.db"), path("old.db"));
  std::filesystem::rename(path("run.db-values"), path("old.db-values"));
  run_tool(weft({"checkpoint", "old.db", "--salvage", "run.db"}));
  REQUIRE(std::filesystem::exists(path("run.db-values")));

  forget("input 1");
  CHECK(stored() == Counts{{"square", 2}});
  CHECK_FALSE(std::filesystem::exists(path("run.db-values")));
  CHECK_THAT(listing(), ContainsSubstring(" a\\nb\xff\n"));
  forget(" a\\nb\xff");
  CHECK(stored() == Counts{{"square", 1}});
}

TEST_CASE_METHOD(Labels, "an unknown label is refused, and then nothing is forgotten") {
  run({"labelled=1,2"});
  Process command{
      weft({"checkpoint", "run.db", "--forget", "square", "--forget-label", "input 1", "--forget-label", "input 2"})};
  CHECK(command.exit_status() == 1);
  CHECK_THAT(command.errors(), ContainsSubstring("has no label \"input 2\"") && ContainsSubstring("--labels"));
  CHECK(stored() == Counts{{"square", 1}});
}

TEST_CASE_METHOD(Labels, "a checkpoint from before labels takes them") {
  std::filesystem::copy(SOURCE_FOLDER "/version1", path(""), std::filesystem::copy_options::recursive);
  Counts expected = stored();
  CHECK(run({"labelled=1,2"}).runs.empty());
  forget("input 1");
  --expected["square"];
  CHECK(stored() == expected);
  CHECK_THAT(run_tool(weft({"checkpoint", "run.db", "--check"})), ContainsSubstring(" 0 damaged"));
}

}  // namespace
}  // namespace e2e
