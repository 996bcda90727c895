#pragma once

#include <map>

#include "tests/sim/process.hpp"

namespace sim {

/// Submits a random graph, a task at a time, and later reads and checks every answer that it has kept.
class Client final : public Process {
 public:
  Client(Cluster& cluster, PeerId peer);

  [[nodiscard]] Ledger& ledger() override { return ledger_; }

  void submit_next();
  void cancel_one();
  /// Whether every kept answer has been read. Each was right, or it has thrown.
  [[nodiscard]] bool satisfied() const { return submitted_ == submissions_.size() && unread_.empty(); }
  /// Without these, DataLost is a wrong answer.
  std::function<bool()> data_may_be_lost;

 private:
  struct Expectation {
    Cell* cell;
    Answer answer;
    std::size_t root;
  };

  void after_event() override;
  void check(const Expectation& expected);

  Ledger ledger_;
  std::vector<Submission> submissions_;
  std::map<std::size_t, Arguments> setups_;  // By the submission that each comes before.
  std::uint32_t last_setup_ = 0;
  std::vector<Answer> answers_;
  std::vector<Cell*> cells_;
  std::vector<bool> cancelled_;  // It, or a task that it uses.
  std::size_t submitted_ = 0;
  std::vector<Expectation> unread_;
  bool read_due_ = false;
};

}  // namespace sim
