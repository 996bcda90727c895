#pragma once

#include <map>

#include "tests/sim/process.hpp"

namespace sim {

/// Submits a random graph, a task at a time, and later reads and checks every answer that it has kept.
class Client final : public Process {
 public:
  Client(Cluster& cluster, PeerId peer);

  void submit_next();
  void cancel_one();
  /// One of the tasks whose answers have yet to be read, or none.
  [[nodiscard]] TaskId random_unread() const;
  /// Whether every answer that the client kept has been read. Reading a wrong one throws.
  [[nodiscard]] bool satisfied() const { return submitted_ == submissions_.size() && unread_.empty(); }

 private:
  struct Expectation {
    FutureState* future;
    Answer answer;
    std::size_t root;  // The index of the submission that the future comes from.
  };

  void after_event() override;
  void check(const Expectation& expected);

  std::vector<Submission> submissions_;
  std::map<std::size_t, Arguments> setups_;  // Keyed by the index of the submission that each precedes.
  std::uint32_t last_setup_ = 0;
  std::vector<Answer> answers_;
  std::vector<FutureState*> submitted_futures_;
  std::vector<bool> cancelled_;  // Whether each submission, or a task that it uses, has been cancelled.
  std::size_t submitted_ = 0;
  std::vector<Expectation> unread_;
  bool read_due_ = false;
};

}  // namespace sim
