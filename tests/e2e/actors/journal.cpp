#include "tests/e2e/actors/journal.hpp"

#include "tests/e2e/support/tasks.hpp"

namespace e2e {

long Journal::append(long entry) { return append_all({entry}); }
WEFT_TASK(Journal::append);

long Journal::append_all(const Entries& more) {
  entries.insert(entries.end(), more.begin(), more.end());
  return std::ssize(entries);
}
WEFT_TASK(Journal::append_all);

long Journal::append_at_gate(long entry, const Tally& started, const Tally& gate) {
  hold(started, gate);
  return append(entry);
}
WEFT_TASK(Journal::append_at_gate);

Entries Journal::read() const { return entries; }
WEFT_TASK(Journal::read);

std::string Journal::worker() const { return where(); }
WEFT_TASK(Journal::worker);

void Journal::run_until_stopped(const Tally& started, const Tally& gate) { heed_stop(started, gate); }
WEFT_TASK(Journal::run_until_stopped);

void Journal::append_and_throw(long entry) {
  append(entry);
  fail_with("a bad entry");
}
WEFT_TASK(Journal::append_and_throw);

FixedJournal::FixedJournal(Tally lives) : lives_{std::move(lives)} { lives_.add(); }

FixedJournal::~FixedJournal() { lives_.add(); }  // NOLINT(bugprone-exception-escape): a test may end there.

}  // namespace e2e
