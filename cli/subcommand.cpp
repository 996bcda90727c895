#include "cli/subcommand.hpp"

#include <optional>
#include <utility>

namespace weft::detail::cli {
namespace {

std::map<std::string_view, Subcommand>& registry() {
  static std::map<std::string_view, Subcommand> all;
  return all;
}

}  // namespace

std::string Invocation::scheduler_file() const {
  const std::optional<std::string> file = settings.given("scheduler-file");
  if (!file) throw launch::UsageError{"no scheduler file is given. Give --scheduler-file, or set WEFT_SCHEDULER_FILE."};
  return *file;
}

Subcommand::Registration::Registration(Subcommand subcommand) {
  const std::string_view key = subcommand.name;
  registry().emplace(key, std::move(subcommand));
}

const std::map<std::string_view, Subcommand>& subcommands() { return registry(); }

}  // namespace weft::detail::cli
