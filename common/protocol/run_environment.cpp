#include "common/protocol/run_environment.hpp"

#include <wire.pb.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.hpp"

namespace weft::detail {
namespace {

constexpr auto local_prefixes =
    std::to_array<std::string_view>({"WEFT_", "SLURM", "SRUN_", "OMPI_", "OPAL_", "PMI_", "PMIX_", "HYDRA_", "UCX_",
                                     "CUDA_MPS_", "SSH_", "XDG_SESSION_", "DBUS_", "TMUX", "BASH_FUNC_"});
constexpr auto local_names = std::to_array<std::string_view>(
    {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HOSTNAME", "HOST",
     "TMPDIR", "LOCAL_SCRATCH", "XDG_RUNTIME_DIR", "KRB5CCNAME", "DISPLAY", "TERM", "STY", "WINDOW", "SHLVL", "OLDPWD",
     "_"});

bool is_local(std::string_view name) {
  return std::ranges::count(local_names, name) != 0 ||
         std::ranges::any_of(local_prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// The node's own folders stay in the search path, since its drivers and modules may be found only there.
std::string merged_search_path(std::string client, const std::string& node) {
  const std::vector<std::string> known = split(client, ':');
  for (const std::string& folder : split(node, ':')) {
    if (std::ranges::count(known, folder) == 0) client += (client.empty() ? "" : ":") + folder;
  }
  return client;
}

}  // namespace

void add_variables(const Environment& client, wire::Program& program) {
  for (const auto& [name, value] : client) {
    if (is_local(name)) continue;
    wire::Variable& variable = *program.add_variables();
    variable.set_name(name);
    variable.set_value(value);
  }
}

void mark_defaults(const Environment& scheduler, bool workers_inherit, wire::Program& program) {
  google::protobuf::RepeatedPtrField<wire::Variable> all;
  all.Swap(program.mutable_variables());
  for (wire::Variable& variable : all) {
    const auto own = scheduler.find(variable.name());
    variable.set_is_default(own != scheduler.end() && own->second == variable.value());
    if (!variable.is_default() || !workers_inherit) *program.add_variables() = std::move(variable);
  }
}

Environment variables_for_worker(const Environment& supervisor, const wire::Program& program) {
  Environment variables;
  for (const wire::Variable& variable : program.variables()) {
    const std::string& name = variable.name();
    const auto own = supervisor.find(name);
    if (own != supervisor.end() && variable.is_default() && name != "PWD") continue;
    const bool is_merged = own != supervisor.end() && (name == "PATH" || name == "LD_LIBRARY_PATH");
    variables[name] = is_merged ? merged_search_path(variable.value(), own->second) : variable.value();
  }
  return variables;
}

std::vector<std::string> differing_variables(const wire::Program& first, const wire::Program& second) {
  Environment unmatched;
  for (const wire::Variable& variable : first.variables()) unmatched[variable.name()] = variable.value();
  std::set<std::string> names;
  for (const wire::Variable& variable : second.variables()) {
    const auto other = unmatched.extract(variable.name());
    if (!other || other.mapped() != variable.value()) names.insert(variable.name());
  }
  for (const auto& [name, value] : unmatched) names.insert(name);
  names.erase("PWD");  // A different working folder has a warning of its own.
  return {names.begin(), names.end()};
}

}  // namespace weft::detail
