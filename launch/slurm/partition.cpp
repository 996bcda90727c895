#include "launch/slurm/partition.hpp"

#include "common/base/number.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

std::map<std::string, std::string> read_settings(std::string_view text, char separator) {
  std::map<std::string, std::string> settings;
  for (const std::string& item : split(text, separator)) {
    const std::vector<std::string> pair = columns(item, 2, '=');
    if (pair.size() == 2) settings.emplace(trimmed(pair[0]), trimmed(pair[1]));
  }
  return settings;
}

void inherit(Partition& partition, const std::map<std::string, std::string>& config) {
  if (!read_memory(partition.setting("MaxMemPerCPU")) && !read_memory(partition.setting("MaxMemPerNode"))) {
    for (const char* key : {"MaxMemPerCPU", "MaxMemPerNode"}) {
      if (config.contains(key)) partition.settings[key] = config.at(key);
    }
  }
  if (config.contains("SelectType")) partition.settings["SelectType"] = config.at("SelectType");
}

}  // namespace

std::string Partition::setting(const std::string& key) const {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second;
}

std::vector<Partition> read_partitions(PartitionListings listings) {
  std::map<std::string, std::vector<NodeKind>> kinds;
  for (const std::string& line : split(listings.nodes, '\n')) {
    const std::vector<std::string> fields = columns(line, 5);
    if (fields.size() != 5) continue;
    const auto cpus = leading_integer<int>(fields[1]);
    const auto threads = leading_integer<int>(fields[2].substr(fields[2].rfind(':') + 1));
    const auto memory = leading_integer<std::uint64_t>(fields[3]);
    if (cpus > 0 && memory)
      kinds[fields[0]].push_back({*cpus, threads > 0 ? *threads : 1, *memory, read_gpus(fields[4])});
  }

  const std::map<std::string, std::string> config = read_settings(listings.config, '\n');
  std::vector<Partition> partitions;
  for (const std::string& line : split(listings.partitions, '\n')) {
    Partition partition{.name = {}, .settings = read_settings(line, ' ')};
    partition.name = partition.setting("PartitionName");
    if (partition.name.empty()) continue;
    partition.nodes = kinds[partition.name];
    inherit(partition, config);
    partitions.push_back(std::move(partition));
  }
  return partitions;
}

}  // namespace weft::detail::slurm
