#include "cli/subcommand.hpp"

#include <algorithm>

namespace weft::detail::command {
namespace {

std::map<std::string_view, Subcommand>& registry() {
  static std::map<std::string_view, Subcommand> all;
  return all;
}

}  // namespace

std::string Invocation::scheduler_file() const {
  const std::optional<std::string> file = settings.text("scheduler-file");
  if (!file) throw UsageError{"no scheduler file is named. Give --scheduler-file, or set WEFT_SCHEDULER_FILE."};
  return *file;
}

Subcommand::Entry::Entry(Subcommand subcommand) {
  const std::string_view key = subcommand.name;
  registry().emplace(key, std::move(subcommand));
}

std::vector<SettingInfo> Subcommand::settings() const {
  std::vector<SettingInfo> taken;
  for (const SettingInfo& setting : all_settings()) {
    if ((setting.audience & audience) != 0 && std::ranges::count(without, setting.name) == 0 &&
        std::ranges::count(flags, setting.name, &SettingInfo::name) == 0) {
      taken.push_back(setting);
    }
  }
  return taken;
}

const std::map<std::string_view, Subcommand>& subcommands() { return registry(); }

}  // namespace weft::detail::command
