#include "common/profile/stack_profile.hpp"

#include <profile.pb.h>

#include <algorithm>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

// No honest time comes near this, and sums of such times do not overflow.
constexpr std::uint64_t max_microseconds = std::uint64_t{1} << 42;

bool is_valid(const wire::Profile& profile) {
  const auto is_frame = [&](std::uint32_t frame) { return frame < static_cast<std::uint32_t>(profile.frames_size()); };
  const auto is_stack = [&](const wire::ProfileStack& stack) {
    return !stack.frames().empty() && static_cast<std::size_t>(stack.frames_size()) <= StackProfile::max_depth &&
           std::ranges::all_of(stack.frames(), is_frame) && stack.microseconds() < max_microseconds &&
           stack.state() <= static_cast<std::uint32_t>(StackProfile::State::waiting);
  };
  return profile.microseconds() < max_microseconds &&
         static_cast<std::size_t>(profile.stacks_size()) <= 4 * StackProfile::max_stacks &&
         std::ranges::all_of(profile.stacks(), is_stack);
}

}  // namespace

std::uint32_t StackProfile::position_of(const Frame& frame) {
  const auto [found, is_new] = positions_.try_emplace(frame, frames_.size());
  if (is_new) frames_.push_back(frame);
  return found->second;
}

void StackProfile::add(std::span<const Frame* const> frames, State state, Time time) {
  const bool is_full = stacks_.size() >= max_stacks || frames_.size() >= max_frames;
  Stack stack{{}, state};
  for (const Frame* frame : frames) {
    if (is_full && !positions_.contains(*frame)) break;
    stack.frames.push_back(position_of(*frame));
  }
  if (is_full && (stack.frames.size() < frames.size() || !stacks_.contains(stack))) {
    // The root stays if it is known, so that each task's share is still right.
    stack.frames.resize(std::min<std::size_t>(stack.frames.size(), 1));
    stack.frames.push_back(position_of({"(dropped)", "Stacks that were dropped, as there are too many", true}));
  }
  stacks_[std::move(stack)] += time;
}

bool StackProfile::merge(const std::string& bytes) {
  wire::Profile profile;
  if (!profile.ParseFromString(bytes) || !is_valid(profile)) return false;
  duration += Time{profile.microseconds()};
  if (!profile.note().empty()) note = shortened(profile.note(), max_name_size);
  std::vector<Frame> frames;
  frames.reserve(profile.frames_size());
  for (const wire::ProfileFrame& frame : profile.frames()) {
    frames.push_back(
        {shortened(frame.name(), max_name_size), shortened(frame.full_name(), max_name_size), frame.is_library()});
  }
  for (const wire::ProfileStack& stack : profile.stacks()) {
    std::vector<const Frame*> path;
    for (const std::uint32_t position : stack.frames()) path.push_back(&frames[position]);
    add(path, static_cast<State>(stack.state()), Time{stack.microseconds()});
  }
  return true;
}

std::string StackProfile::encode() const {
  wire::Profile profile;
  profile.set_microseconds(duration.count());
  profile.set_note(note);
  for (const Frame& frame : frames_) {
    wire::ProfileFrame& row = *profile.add_frames();
    row.set_name(frame.name);
    row.set_full_name(frame.full_name);
    row.set_is_library(frame.is_library);
  }
  for (const auto& [stack, time] : stacks_) {
    wire::ProfileStack& row = *profile.add_stacks();
    row.mutable_frames()->Add(stack.frames.begin(), stack.frames.end());
    row.set_state(static_cast<std::uint32_t>(stack.state));
    row.set_microseconds(time.count());
  }
  return profile.SerializeAsString();
}

}  // namespace weft::detail
