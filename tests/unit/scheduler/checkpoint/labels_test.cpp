#include "scheduler/checkpoint/labels.hpp"

#include "scheduler/checkpoint/tables.hpp"
#include "tests/unit/scheduler/checkpoint/fixtures.hpp"

namespace weft::detail::checkpoint {
namespace {

LabelNotes::Link link(std::uint64_t parent, std::uint64_t child) { return {key_of(parent), key_of(child)}; }

TEST_CASE("forgetting a label spares its siblings, also those that share a descendant with it") {
  // 1 submits 2 and 3, which both submit 4. A call that is not durable may submit its equal, as 5 does.
  const LabelNotes notes{
      {{"bad", key_of(2)}, {"good", key_of(3)}},
      {link(0, 1), link(1, 2), link(1, 3), link(2, 4), link(3, 4), link(3, 6), link(4, 5), link(5, 5)}};
  const absl::flat_hash_set<Key> expected{key_of(0), key_of(1), key_of(2), key_of(4), key_of(5)};
  CHECK((calls_to_forget(notes, {"bad"}) == expected));
}

TEST_CASE_METHOD(CheckpointFolder, "labels and links are stored once, however many runs submit them") {
  LabelNotes notes;
  for (std::uint64_t key = 1; key <= 5000; ++key) {
    notes.labels.push_back({"input", key_of(key)});
    notes.links.push_back(link(0, key));
  }
  for (const bool is_first : {true, false}) {
    SyncStore checkpoint{file};
    CHECK(checkpoint.store.had_labels() == !is_first);
    for (int i = 0; i < 2; ++i) checkpoint.submit({.saves = {}, .lookups = {}, .loads = {}, .label_notes = notes});
  }
  LabelNotes stored;
  Tables{file, Tables::Access::peek}.scan_notes([&](LabelNotes some) { stored.take_from(some); });
  CHECK(stored.labels.size() == 5000);
  CHECK(stored.links.size() == 5000);
}

}  // namespace
}  // namespace weft::detail::checkpoint
