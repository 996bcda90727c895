#include "scheduler/dashboard/profile/profile_route.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::dashboard {
namespace {

constexpr double default_seconds = 5;
constexpr double min_seconds = 0.5;
constexpr double max_seconds = 15;  // The server closes a connection after 20 s.
constexpr std::size_t max_open_requests = 16;
// The worker goes on for this long after a request, so that the next one finds it with its symbols loaded.
constexpr Duration grace_period = std::chrono::seconds{2};
constexpr std::array<std::string_view, 3> state_names{"computing", "blocked", "waiting"};

std::string_view name_of(StackProfile::State state) { return state_names.at(static_cast<std::size_t>(state)); }

double seconds_of(const Request& request) {
  const std::string text = request.parameter("seconds");
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  return text.empty() ? default_seconds : *end == '\0' ? seconds : 0;
}

// Empty if the request is good.
std::string fault_of(const Request& request) {
  const double seconds = seconds_of(request);
  const std::string format = request.parameter("format");
  const std::string state = request.parameter("state");
  if (request.parameter("worker").empty()) return "Name a worker, as in ?worker=NAME. `weft status` lists them.\n";
  if (!(seconds >= min_seconds && seconds <= max_seconds))  // NOLINT(readability-simplify-boolean-expr): it may be NaN.
    return fmt::format("`seconds` must be a number from {} to {}.\n", min_seconds, max_seconds);
  if (!format.empty() && format != "json" && format != "folded") return "`format` must be json or folded.\n";
  if (!state.empty() && std::ranges::count(state_names, state) == 0)
    return "`state` must be computing, blocked or waiting.\n";
  return {};
}

Response as_json(const StackProfile& profile, const std::string& state) {
  Json frames = Json::array();
  for (const StackProfile::Frame& frame : profile.frames())
    frames.push_back({{"name", frame.name}, {"full_name", frame.full_name}, {"library", frame.is_library}});
  Json stacks = Json::array();
  for (const auto& [stack, time] : profile.stacks()) {
    if (state.empty() || state == name_of(stack.state))
      stacks.push_back({{"frames", stack.frames}, {"state", name_of(stack.state)}, {"seconds", to_seconds(time)}});
  }
  return {.content_type = "application/json",
          .body = to_text({{"seconds", to_seconds(profile.duration)},
                           {"note", profile.note},
                           {"frames", std::move(frames)},
                           {"stacks", std::move(stacks)}})};
}

// One line for each stack: its frames with semicolons between, a space, and its time in milliseconds.
Response as_folded(const StackProfile& profile, const std::string& state) {
  if (profile.duration == Duration{}) {
    return {.status = 503,
            .body = !profile.note.empty() ? printable(profile.note) + "\n"
                                          : "The worker sent no samples in that time. It may be stopped, or still "
                                            "reading its symbols. Try more `seconds`.\n"};
  }
  std::map<std::string, StackProfile::Time> lines;
  for (const auto& [stack, time] : profile.stacks()) {
    if (!state.empty() && state != name_of(stack.state)) continue;
    std::vector<std::string> names;
    for (const std::uint32_t frame : stack.frames)
      std::ranges::replace(names.emplace_back(printable(profile.frames()[frame].name)), ';', ':');
    lines[joined(names, ";")] += time;
  }
  Response response;
  for (const auto& [line, time] : lines)
    response.body += fmt::format("{} {}\n", line, std::chrono::round<std::chrono::milliseconds>(time).count());
  return response;
}

}  // namespace

std::optional<Response> ProfileRoute::serve(const Request& request, Time arrived, Time now) {
  const std::string worker = request.parameter("worker");
  const auto found = collections_.find({worker, arrived});
  if (found == collections_.end()) {
    if (std::string fault = fault_of(request); !fault.empty()) return Response{.status = 400, .body = std::move(fault)};
    if (collections_.size() == max_open_requests)
      return Response{.status = 429, .body = "Too many profiles are being taken at once. Try again shortly.\n"};
    const auto duration = std::chrono::duration_cast<Duration>(std::chrono::duration<double>{seconds_of(request)});
    collections_.try_emplace({worker, arrived}, Collection{now + duration});
    start_(worker, duration + grace_period);
    return std::nullopt;
  }
  if (now < found->second.deadline && !found->second.is_worker_unknown) return std::nullopt;

  const Collection collection = std::move(collections_.extract(found).mapped());
  if (collection.is_worker_unknown) {
    return Response{.status = 404,
                    .body = fmt::format("No worker named {} is connected. `weft status` lists those that are.\n",
                                        printable(worker))};
  }
  return (request.parameter("format") == "folded" ? as_folded : as_json)(collection.profile,
                                                                         request.parameter("state"));
}

void ProfileRoute::on_samples(const std::string& worker, const std::string& bytes) {
  for (auto& [key, collection] : collections_) {
    if (key.first == worker) collection.profile.merge(bytes);
  }
}

void ProfileRoute::on_unknown_worker(const std::string& worker) {
  for (auto& [key, collection] : collections_) collection.is_worker_unknown |= key.first == worker;
}

void ProfileRoute::expire(Time now) {
  std::erase_if(collections_, [&](const auto& entry) { return entry.second.deadline <= now; });
}

Time ProfileRoute::next_deadline() const {
  Time next = never;
  for (const auto& [key, collection] : collections_) next = std::min(next, collection.deadline);
  return next;
}

}  // namespace weft::detail::dashboard
