#pragma once

#include <string>
#include <vector>

#include <weft/weft.hpp>

#include "tests/e2e/support/waiting.hpp"

/// The classes that several files of tests make actors of.
namespace e2e {

using Entries = std::vector<long>;

/// Its entries show which calls have run, how often and in what order. It is a value, so it can move.
struct Journal {
  /// Each of these three returns the number of entries.
  long append(long entry);
  long append_all(const Entries& more);
  /// Adds to `started`, and appends once something is added to `gate`.
  long append_at_gate(long entry, const Tally& started, const Tally& gate);

  [[nodiscard]] Entries read() const;
  [[nodiscard]] std::string worker() const;
  /// As the task `heed_stop`.
  void run_until_stopped(const Tally& started, const Tally& gate);
  /// Appends, and then throws std::runtime_error with the text "a bad entry".
  void append_and_throw(long entry);

  Entries entries;
};

/// A journal that is neither a value nor movable. It adds to `lives` when it is built, and again when it is destroyed.
class FixedJournal : public Journal {
 public:
  explicit FixedJournal(Tally lives);
  FixedJournal(const FixedJournal&) = delete;
  FixedJournal& operator=(const FixedJournal&) = delete;
  ~FixedJournal();

 private:
  Tally lives_;
};

/// Returns once the actor is built and has run this caller's earlier calls.
template <class T>
Entries entries_of(const weft::Actor<T>& journal) {
  return journal.call(&Journal::read).get();
}

template <class T>
std::string worker_of(const weft::Actor<T>& journal) {
  return journal.call(&Journal::worker).get();
}

}  // namespace e2e
