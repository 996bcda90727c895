#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "client/symbols/symbolizer.hpp"
#include "common/profile/stack_profile.hpp"
#include "worker/profiler/unwinder.hpp"

namespace weft::detail::profiler {

/// Turns a call stack into the frames that a user wants to see. It adds the inlined calls, leaves out how the task was
/// called, and makes one frame of a recursion, and one of the calls within weft.
class StackNamer {
 public:
  using Frame = StackProfile::Frame;

  explicit StackNamer(Symbolizer& symbolizer) : symbolizer_{symbolizer} {}

  /// The result starts with `root`, and is valid as long as that and the namer. It has at most
  /// `StackProfile::max_depth` frames. With `show_weft`, all of weft's frames stay.
  [[nodiscard]] std::vector<const Frame*> name(const Frame& root, const CallStack& stack, bool show_weft);

 private:
  enum class Owner : std::uint8_t {
    user,
    system,
    libweft,
    weft_header,  ///< weft's inline code in the user's program.
  };
  using Call = std::pair<const Frame, Owner>;
  using Calls = std::vector<const Call*>;

  [[nodiscard]] static Owner owner_of(const std::string& name, const Module* module);
  [[nodiscard]] static Calls::const_iterator start_of_task(const Calls& calls);
  /// Outermost first.
  [[nodiscard]] const Calls& calls_at(std::uintptr_t address);

  Symbolizer& symbolizer_;
  std::map<Frame, Owner> calls_;
  std::unordered_map<std::uintptr_t, std::vector<const Call*>> by_address_;
  Frame gap_{"…", "Frames that are left out, because the stack is too deep or cannot be unwound further", true};
};

}  // namespace weft::detail::profiler
