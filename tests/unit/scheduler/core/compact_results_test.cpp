#include "scheduler/core/graph/compact_results.hpp"

#include "tests/support/catch.hpp"
#include "tests/unit/scheduler/core/core_fixture.hpp"

namespace weft::detail::scheduler {

TEST_CASE("CompactResults: entries are listed in order, taken once, and share a page only with their function") {
  CompactResults results;
  FunctionRecord function;
  FunctionRecord other;
  const auto id = [](std::uint64_t sequence) { return make_task_id(PeerId{3}, sequence); };
  for (const std::uint64_t sequence : {40, 1, 15, 16}) {
    Bytes value{std::string(sequence, 'x')};
    REQUIRE(results.add(id(sequence), function, value));
  }
  Bytes refused{"kept"};
  CHECK_FALSE(results.add(id(2), other, refused));
  CHECK(refused.view() == "kept");
  CHECK(results.some_from(id(2), 2) == TaskIds{id(15), id(16)});
  CHECK(results.some_from(id(17), 1) == TaskIds{id(40)});
  CHECK(results.some_from(make_task_id(PeerId{2}, 0), 9).empty());
  CHECK(results.take(id(40)).value().value.size() == 40);
  CHECK_FALSE(results.take(id(40)));
  CHECK((results.size() == 3 && results.count_bytes() == 32));
}

TEST_CASE("TaskGraph: a compact result serves as an input, and is forgotten like any other") {
  CoreFixture f{{.min_tasks_to_compact = 0}};
  const PeerId worker = f.add_worker("w");
  const TaskId id = f.submit();
  f.report(worker, [&](Report& r) { r.results = {{.id = id, .value = {Bytes{"answer"}}}}, r.load = {9, 9}; });
  REQUIRE(result_in(f.orders_for(f.client), id));
  f.run_passes();
  CHECK(f.core.counts().held == 1);
  SECTION("as an input") {
    f.submit({id});
    CHECK(result_in(f.orders_for(worker), id).value().value.head.view() == "answer");
  }
  SECTION("released") {
    f.report(f.client, [&](Report& r) { r.releases = {id}; });
    CHECK(f.core.counts().held == 0);
  }
  SECTION("left by its client") {
    f.core.remove_peer(f.client, {}, f.now);
    f.run_passes();
    CHECK(f.core.counts().held == 0);
  }
}

}  // namespace weft::detail::scheduler
