#include <fmt/core.h>

#include <cstdio>

#include "cli/command_line.hpp"
#include "cli/help.hpp"
#include "common/base/text.hpp"
#include "common/os/limits.hpp"
#include "launch/bootstrap/init.hpp"

namespace weft::detail::cli {
namespace {

const Subcommand& subcommand_named(const std::string& name) {
  const auto found = subcommands().find(name);
  if (found != subcommands().end()) return found->second;
  std::vector<std::string> names;
  names.reserve(subcommands().size());
  for (const auto& entry : subcommands()) names.emplace_back(entry.first);
  throw launch::UsageError{fmt::format("'{}' is not a command. Start with one of these: {}. See `weft --help`.",
                                       shortened(name, 80), joined(names))};
}

int print(const std::string& text) {
  fmt::print("{}", text);
  return 0;
}

int dispatch(const std::vector<std::string>& argv) {
  if (argv.size() < 2) {
    fmt::print(stderr, "{}", overview());
    return 2;
  }
  const std::string& first = argv[1];
  if (first == "--version") return print("weft " WEFT_VERSION "\n");
  if (first == "--help" || first == "-h" || first == "help")
    return print(argv.size() == 2 ? overview() : help_for(subcommand_named(argv[2])));
  const Subcommand& subcommand = subcommand_named(first);
  const std::optional<Invocation> invocation = parse(subcommand, argv);
  return invocation ? subcommand.run(*invocation) : print(help_for(subcommand));
}

}  // namespace
}  // namespace weft::detail::cli

int main(int argc, char** argv) {
  namespace detail = weft::detail;
  try {
    detail::launch::serve_if_worker();  // The workers of `weft run` are this program.
    return detail::cli::dispatch({argv, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", detail::printable(detail::with_limit(error), "\n").c_str());
    return dynamic_cast<const detail::launch::UsageError*>(&error) != nullptr ? 2 : 1;
  }
}
