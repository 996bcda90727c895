// `weft checkpoint`: lists, checks, prunes or salvages a checkpoint.

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>

#include "cli/subcommand.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/checkpoint/maintenance.hpp"
#include "scheduler/dashboard/json/json.hpp"

namespace weft::detail::cli {
namespace {

using checkpoint::FunctionSummary;
using dashboard::Json;

std::string local_time(std::time_t when) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (::localtime_r(&when, &parts) == nullptr) return "";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

FunctionSummary total_of(const std::vector<FunctionSummary>& summaries) {
  FunctionSummary total;
  for (const FunctionSummary& summary : summaries) {
    total.results += summary.results;
    total.bytes += summary.bytes;
  }
  return total;
}

Json describe(const std::vector<FunctionSummary>& summaries) {
  Json list = Json::array();
  for (const FunctionSummary& summary : summaries) {
    list.push_back({{"name", summary.function},
                    {"results", summary.results},
                    {"bytes", summary.bytes},
                    {"layout", summary.layout},
                    {"builds", summary.builds},
                    {"last_saved", summary.last_saved}});
  }
  return list;
}

void print(const Json& json) { fmt::print("{}\n", dashboard::to_text(json)); }

void list(const std::string& file, bool as_json) {
  const checkpoint::Contents contents = checkpoint::list(file);
  const FunctionSummary total = total_of(contents.summaries);
  if (as_json) {
    return print({{"file", contents.file},
                  {"version", contents.version},
                  {"locked_by", contents.locked_by ? Json(*contents.locked_by) : Json{}},
                  {"results", total.results},
                  {"bytes", total.bytes},
                  {"functions", describe(contents.summaries)}});
  }
  fmt::print("{}: {}, {}\n", printable(contents.file), counted(total.results, "result"), format_bytes(total.bytes));
  if (contents.locked_by) fmt::print("Locked by {}, which is running or was killed.\n", *contents.locked_by);
  if (contents.summaries.empty()) return;
  std::size_t width = 8;
  for (const FunctionSummary& summary : contents.summaries)
    width = std::max(width, std::min<std::size_t>(printable(summary.function).size(), 40));
  constexpr const char* line = "{:<{}}  {:>11}  {:>10}  {:>6}  {:<19}  {}\n";
  fmt::print("\n");
  fmt::print(line, "FUNCTION", width, "RESULTS", "SIZE", "BUILDS", "LAST SAVED", "TYPE");
  for (const FunctionSummary& summary : contents.summaries) {
    fmt::print(line, printable(summary.function), width, summary.results, format_bytes(summary.bytes),
               summary.builds.size(), local_time(summary.last_saved), printable(shortened(summary.layout, 60)));
  }
}

void list_labels(const std::string& file, bool as_json) {
  const std::map<std::string, std::uint64_t> labels = checkpoint::list_labels(file);
  if (as_json) {
    Json list = Json::array();
    for (const auto& [label, calls] : labels) list.push_back({{"label", label}, {"calls", calls}});
    return print({{"labels", std::move(list)}});
  }
  if (labels.empty()) return fmt::print("{} has no labels.\n", printable(file));
  fmt::print("{:>8}  LABEL\n", "CALLS");
  for (const auto& [label, calls] : labels) fmt::print("{:>8}  {}\n", calls, printable(label));
}

std::vector<std::string> values_of(const Invocation& invocation, const std::string& flag, std::string_view what) {
  if (!invocation.has(flag)) return {};
  std::vector<std::string> values = split(invocation.flags.at(flag), '\n');
  if (values.empty()) throw launch::UsageError{fmt::format("--{} needs {}.", flag, what)};
  return values;
}

void forget(const std::string& file, const Invocation& invocation, bool as_json) {
  const std::vector<FunctionSummary> forgotten =
      checkpoint::forget(file, values_of(invocation, "forget", "the name of a function"),
                         values_of(invocation, "forget-label", "a label"));
  if (as_json) return print({{"forgotten", describe(forgotten)}});
  if (forgotten.empty()) fmt::print("There were no results to forget.\n");
  for (const FunctionSummary& summary : forgotten) {
    fmt::print("Forgot {} of {} ({}).\n", counted(summary.results, "result"), printable(summary.function),
               format_bytes(summary.bytes));
  }
}

int run_checkpoint(const Invocation& invocation) {
  if (invocation.arguments.size() != 1 || invocation.arguments[0].empty())
    throw launch::UsageError{"name one checkpoint file."};
  const bool forgets = invocation.has("forget") || invocation.has("forget-label");
  if (forgets + invocation.has("labels") + invocation.has("check") + invocation.has("salvage") > 1)
    throw launch::UsageError{"forgetting, --labels, --check and --salvage exclude each other. Give one."};
  const std::string& file = invocation.arguments[0];
  const bool as_json = invocation.has("json");
  std::signal(SIGXFSZ, SIG_IGN);  // Exceeding `ulimit -f` then gives an error instead of a signal.

  if (forgets) {
    forget(file, invocation, as_json);
  } else if (invocation.has("labels")) {
    list_labels(file, as_json);
  } else if (invocation.has("check") || invocation.has("salvage")) {
    const bool copies = invocation.has("salvage");
    if (copies && invocation.flags.at("salvage").empty())
      throw launch::UsageError{"--salvage needs the name of a new file."};
    const checkpoint::CheckResult counts =
        copies ? checkpoint::salvage(file, invocation.flags.at("salvage")) : checkpoint::check(file);
    if (as_json) {
      print({{"sound", counts.intact}, {"damaged", counts.damaged}});
    } else {
      fmt::print("{} {}, {} damaged or missing.\n", counted(counts.intact, "result"), copies ? "copied" : "intact",
                 counts.damaged);
    }
    return copies || counts.damaged == 0 ? 0 : 1;
  } else {
    list(file, as_json);
  }
  return 0;
}

const Subcommand::Registration registration{
    {.name = "checkpoint",
     .purpose = "List, check, prune or salvage a checkpoint",
     .arguments = "FILE",
     .details = "Without flags, it lists the results of each function in the checkpoint FILE, also during a run.",
     .examples = {{"What is saved so far", "weft checkpoint run.db"},
                  {"Have the next run compute a function again", "weft checkpoint run.db --forget simulate"},
                  {"The same for the tasks with one label", "weft checkpoint run.db --forget-label s17"},
                  {"Rescue a damaged file", "weft checkpoint run.db --salvage rescued.db"}},
     .run = run_checkpoint}};

}  // namespace
}  // namespace weft::detail::cli
