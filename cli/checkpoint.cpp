// `weft checkpoint`: what a checkpoint holds, and its upkeep.

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <ctime>
#include <nlohmann/json.hpp>

#include "cli/subcommand.hpp"
#include "common/base/text.hpp"
#include "common/base/units.hpp"
#include "scheduler/checkpoint/upkeep.hpp"
#include "scheduler/dashboard/json.hpp"

namespace weft::detail::command {
namespace {

using checkpoint::Holding;
using dashboard::Json;

std::string local_time(std::time_t when) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (::localtime_r(&when, &parts) == nullptr) return "";
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

Holding total_of(const std::vector<Holding>& holdings) {
  Holding total;
  for (const Holding& holding : holdings) {
    total.results += holding.results;
    total.bytes += holding.bytes;
  }
  return total;
}

Json describe(const std::vector<Holding>& holdings) {
  Json list = Json::array();
  for (const Holding& holding : holdings) {
    list.push_back({{"name", holding.function},
                    {"results", holding.results},
                    {"bytes", holding.bytes},
                    {"layout", holding.layout},
                    {"builds", holding.builds},
                    {"last_saved", holding.last_saved}});
  }
  return list;
}

void print(const Json& json) { fmt::print("{}\n", dashboard::to_text(json)); }

void list(const std::string& file, bool as_json) {
  const checkpoint::Contents contents = checkpoint::list(file);
  const Holding total = total_of(contents.holdings);
  if (as_json) {
    return print({{"file", contents.file},
                  {"version", contents.version},
                  {"locked_by", contents.locked_by ? Json(*contents.locked_by) : Json{}},
                  {"results", total.results},
                  {"bytes", total.bytes},
                  {"functions", describe(contents.holdings)}});
  }
  fmt::print("{}: {}, {}\n", printable(contents.file), counted(total.results, "result"), format_bytes(total.bytes));
  if (contents.locked_by) fmt::print("Locked by {}, which is running or was killed.\n", *contents.locked_by);
  if (contents.holdings.empty()) return;
  std::size_t width = 8;
  for (const Holding& holding : contents.holdings)
    width = std::max(width, std::min<std::size_t>(printable(holding.function).size(), 40));
  constexpr const char* line = "{:<{}}  {:>11}  {:>10}  {:>6}  {:<19}  {}\n";
  fmt::print("\n");
  fmt::print(line, "FUNCTION", width, "RESULTS", "SIZE", "BUILDS", "LAST SAVED", "TYPE");
  for (const Holding& holding : contents.holdings) {
    fmt::print(line, printable(holding.function), width, holding.results, format_bytes(holding.bytes),
               holding.builds.size(), local_time(holding.last_saved), printable(shortened(holding.layout, 60)));
  }
}

void forget(const std::string& file, const std::vector<std::string>& functions, bool as_json) {
  if (functions.empty()) throw UsageError{"--forget needs the name of a function."};
  const std::vector<Holding> gone = checkpoint::forget(file, functions);
  if (as_json) return print({{"forgotten", describe(gone)}});
  for (const Holding& holding : gone) {
    fmt::print("Forgot {} of {} ({}).\n", counted(holding.results, "result"), printable(holding.function),
               format_bytes(holding.bytes));
  }
}

int run_checkpoint(const Invocation& call) {
  if (call.arguments.size() != 1 || call.arguments[0].empty()) throw UsageError{"name one checkpoint file."};
  if (call.has("forget") + call.has("check") + call.has("salvage") > 1)
    throw UsageError{"--forget, --check and --salvage exclude each other. Give one."};
  const std::string& file = call.arguments[0];
  const bool as_json = call.has("json");
  std::signal(SIGXFSZ, SIG_IGN);  // So that `ulimit -f` gives an error.

  if (call.has("forget")) {
    forget(file, split(call.flags.at("forget"), '\n'), as_json);
  } else if (call.has("check") || call.has("salvage")) {
    const bool copies = call.has("salvage");
    if (copies && call.flags.at("salvage").empty()) throw UsageError{"--salvage needs the name of a new file."};
    const checkpoint::Census census =
        copies ? checkpoint::salvage(file, call.flags.at("salvage")) : checkpoint::check(file);
    if (as_json) {
      print({{"sound", census.sound}, {"damaged", census.damaged}});
    } else {
      fmt::print("{} {}, {} damaged or missing.\n", counted(census.sound, "result"), copies ? "copied" : "sound",
                 census.damaged);
    }
    return copies || census.damaged == 0 ? 0 : 1;
  } else {
    list(file, as_json);
  }
  return 0;
}

const Subcommand::Entry entry{
    {.name = "checkpoint",
     .purpose = "List, check, prune or salvage a checkpoint",
     .arguments = "FILE",
     .details = "Without flags, it lists the results of each function in the checkpoint FILE, also during a run.",
     .examples = {{"What is saved so far", "weft checkpoint run.db"},
                  {"Have the next run compute a function again", "weft checkpoint run.db --forget simulate"},
                  {"Rescue a damaged file", "weft checkpoint run.db --salvage rescued.db"}},
     .flags = {{"json", "", 0, "Print JSON"},
               {"forget", "FUNCTION...", 0, "Remove this function's results, so that they are computed again"},
               {"check", "", 0, "Compare every result with its checksum, and exit with 1 if any is damaged"},
               {"salvage", "NEW", 0, "Copy every sound result to this new checkpoint"}},
     .run = run_checkpoint}};

}  // namespace
}  // namespace weft::detail::command
