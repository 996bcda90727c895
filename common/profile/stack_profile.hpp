#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace weft::detail {

/// For how long a worker's threads were in each stack. Its size is bounded: once it is full, the time of new stacks
/// goes to a frame that says so.
class StackProfile {
 public:
  using Time = std::chrono::microseconds;

  static constexpr std::size_t max_stacks = 4000;
  static constexpr std::size_t max_frames = 4000;
  static constexpr std::size_t max_depth = 128;
  static constexpr std::size_t max_name_size = 600;

  enum class State : std::uint8_t {
    computing,  ///< On a CPU, or ready for one.
    blocked,    ///< In a sleep, a read, a lock or another system call.
    waiting,    ///< For futures, or for a slot to go on with.
  };

  struct Frame {
    std::string name;
    std::string full_name{};
    bool is_library = false;  ///< The function is weft's, or the C or C++ library's.

    auto operator<=>(const Frame&) const = default;
  };

  struct Stack {
    std::vector<std::uint32_t> frames;  ///< Positions in `frames()`, the root first.
    State state;

    auto operator<=>(const Stack&) const = default;
  };

  /// `frames` has the root first, is not empty, and has at most `max_depth` entries.
  void add(std::span<const Frame* const> frames, State state, Time time);
  /// Adds what `encode` gave. Returns false, and adds nothing, if the bytes are malformed.
  bool merge(const std::string& bytes);
  [[nodiscard]] std::string encode() const;

  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }
  /// The times are sums over threads, so they may exceed `duration`.
  [[nodiscard]] const std::map<Stack, Time>& stacks() const { return stacks_; }

  Time duration{};   ///< For how long the worker was sampled.
  std::string note;  ///< Why stacks are missing, if they are.

 private:
  [[nodiscard]] std::uint32_t position_of(const Frame& frame);

  std::vector<Frame> frames_;
  std::map<Frame, std::uint32_t> positions_;
  std::map<Stack, Time> stacks_;
};

}  // namespace weft::detail
