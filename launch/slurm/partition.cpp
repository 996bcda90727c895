#include "launch/slurm/partition.hpp"

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

std::map<std::string, std::string> parse_settings(std::string_view text, char separator) {
  std::map<std::string, std::string> settings;
  for (const std::string& item : split(text, separator)) {
    const std::vector<std::string> pair = split_fields(item, 2, '=');
    if (pair.size() == 2) settings.emplace(trimmed(pair[0]), trimmed(pair[1]));
  }
  return settings;
}

/// Copies into the partition the cluster-wide settings that apply to it.
void inherit(Partition& partition, const std::map<std::string, std::string>& config) {
  for (const std::string limit : {"MaxMemPer", "DefMemPer"}) {
    if (parse_memory(partition.setting(limit + "CPU")) || parse_memory(partition.setting(limit + "Node"))) continue;
    for (const std::string& key : {limit + "CPU", limit + "Node"}) {
      if (config.contains(key)) partition.settings[key] = config.at(key);
    }
  }
  for (const char* key :
       {"SelectType", "EnforcePartLimits", "AccountingStorageType", "JobSubmitPlugins", "CliFilterPlugins"}) {
    if (config.contains(key)) partition.settings[key] = config.at(key);
  }
}

}  // namespace

std::string Partition::setting(const std::string& key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

bool Partition::gives_whole_nodes() const {
  return setting("OverSubscribe") == "EXCLUSIVE" || setting("Exclusive") == "NODE" ||
         setting("SelectType") == "select/linear";
}

std::vector<Partition> parse_partitions(PartitionListings listings) {
  std::map<std::string, std::vector<NodeType>> types;
  for (const std::string& line : split(listings.nodes, '\n')) {
    const std::vector<std::string> fields = split_fields(line, 5);
    if (fields.size() != 5) continue;
    const auto cpus = leading_integer<int>(fields[1]);
    const auto threads = leading_integer<int>(fields[2].substr(fields[2].rfind(':') + 1));
    const auto memory = leading_integer<std::uint64_t>(fields[3]);
    if (cpus > 0 && memory)
      types[fields[0]].push_back({*cpus, threads > 0 ? *threads : 1, *memory, parse_gpu_gres(fields[4])});
  }

  const std::map<std::string, std::string> config = parse_settings(listings.config, '\n');
  std::vector<Partition> partitions;
  for (const std::string& line : split(listings.partitions, '\n')) {
    // A wrapper's text may come first on the line.
    const std::size_t start = line.find("PartitionName=");
    if (start == std::string::npos) continue;
    Partition partition{.name = {}, .settings = parse_settings(line.substr(start), ' ')};
    partition.name = partition.setting("PartitionName");
    if (partition.name.empty()) continue;
    partition.nodes = types[partition.name];
    inherit(partition, config);
    partitions.push_back(std::move(partition));
  }
  return partitions;
}

}  // namespace weft::detail::slurm
