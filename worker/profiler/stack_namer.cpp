#include "worker/profiler/stack_namer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/symbols/names.hpp"
#include "common/base/text.hpp"

namespace weft::detail::profiler {
namespace {

constexpr std::size_t max_cached_addresses = 100'000;

// Whether the frame is the task's function, which may have been registered without its namespace.
bool is_same_function(const std::string& frame, const std::string& task) {
  return frame == task || frame.ends_with("::" + task) || frame == task + "::operator()";
}

}  // namespace

StackNamer::Owner StackNamer::owner_of(const std::string& name, const Module* module) {
  if (module == nullptr || is_system_library(*module)) return Owner::system;
  if (module->name.starts_with("libweft")) return Owner::libweft;
  if (name.starts_with("weft::")) return Owner::weft_header;
  return name.starts_with("std::") || name.starts_with("__gnu_cxx::") ? Owner::system : Owner::user;
}

// libweft calls templates in the user's program, which call the task's function. That has no frame if it has ended in
// a jump to a library, or while its values are encoded.
StackNamer::Calls::const_iterator StackNamer::start_of_task(const Calls& calls) {
  const auto is = [](Owner owner) { return [owner](const Call* call) { return call->second == owner; }; };
  if (const auto own = std::ranges::find_if(calls, is(Owner::user)); own != calls.end()) return own;
  return std::find_if(calls.rbegin(), calls.rend(), is(Owner::weft_header)).base();
}

const StackNamer::Calls& StackNamer::calls_at(std::uintptr_t address) {
  if (by_address_.size() == max_cached_addresses) by_address_.clear();
  Calls& calls = by_address_[address];
  if (!calls.empty()) return calls;
  const Module* module = symbolizer_.module_at(address);
  const std::string file = module == nullptr ? "unknown code" : module->name.empty() ? "the program" : module->name;
  for (const SourceFrame& source : symbolizer_.frames_at(address)) {
    const bool is_known = !source.function.empty();
    const std::string name = is_known ? short_name(source.function) : fmt::format("({})", file);
    const Owner owner = owner_of(name, module);
    const std::string full_name = is_known ? source.function : fmt::format("Code without a symbol, in {}", file);
    const Frame frame{shortened(name, StackProfile::max_name_size), shortened(full_name, StackProfile::max_name_size),
                      owner != Owner::user};
    calls.insert(calls.begin(), &*calls_.try_emplace(frame, owner).first);
  }
  return calls;
}

std::vector<const StackNamer::Frame*> StackNamer::name(const Frame& root, const CallStack& stack, bool show_weft) {
  Calls calls;
  for (auto address = stack.addresses.rbegin(); address != stack.addresses.rend(); ++address) {
    const Calls& more = calls_at(*address);
    calls.insert(calls.end(), more.begin(), more.end());
  }

  auto call = calls.cbegin();
  if (!stack.is_cut && !show_weft) {
    call = start_of_task(calls);
    while (call != calls.end() && is_same_function((*call)->first.name, root.name)) ++call;
  }

  std::vector<const Frame*> frames{&root};
  if (stack.is_cut) frames.push_back(&gap_);
  for (bool is_in_weft = false; call != calls.end(); ++call) {
    const auto& [frame, owner] = **call;
    if (owner == Owner::user) is_in_weft = false;
    if (!is_in_weft && frames.back() != &frame) frames.push_back(&frame);
    if ((owner == Owner::libweft || owner == Owner::weft_header) && !show_weft) is_in_weft = true;
  }
  if (frames.size() > StackProfile::max_depth) {
    const auto middle = frames.begin() + StackProfile::max_depth / 2;
    *middle = &gap_;
    frames.erase(middle + 1, middle + 1 + static_cast<std::ptrdiff_t>(frames.size() - StackProfile::max_depth));
  }
  return frames;
}

}  // namespace weft::detail::profiler
