#include "common/slurm/job_record.hpp"

#include "common/base/number.hpp"
#include "common/base/ranges.hpp"
#include "common/base/text.hpp"

namespace weft::detail::slurm {
namespace {

/// Returns the GPU indices in a GRES list such as "gpu:a100:2(IDX:0,2),nic:1(IDX:0)". A job with shards or an MPS
/// share has the GPU that those are part of.
std::vector<int> gpu_numbers(std::string_view gres) {
  std::vector<int> numbers;
  for (const std::string& item : split(gres, ')')) {
    const std::size_t list = item.find("(IDX:");
    if (list == std::string::npos) continue;
    const std::size_t comma = item.rfind(',', list);
    const std::string_view name = std::string_view{item}.substr(comma == std::string::npos ? 0 : comma + 1);
    const std::string_view kind = name.substr(0, name.find_first_of(":("));
    if (kind != "gpu" && kind != "shard" && kind != "mps") continue;
    for (const int number : parse_ranges(item.substr(list + 5))) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

std::vector<NodeRecord> parse_job_record(std::string_view record) {
  std::vector<NodeRecord> rows;
  for (const std::string& line : split(record, '\n')) {
    if (!line.starts_with("Nodes=") || line.find(" GRES=") == std::string::npos) continue;
    NodeRecord& row = rows.emplace_back();
    for (const std::string& field : split(line, ' ')) {
      const std::string value = field.substr(field.find('=') + 1);
      if (field.starts_with("Nodes=")) row.nodes = value;
      if (field.starts_with("CPU_IDs=")) row.cpus = parse_ranges(value).size();
      if (field.starts_with("Mem=")) row.memory_mib = whole_integer<std::uint32_t>(value).value_or(0);
      if (field.starts_with("GRES=")) row.gres = value;
    }
    row.gpus = gpu_numbers(row.gres);
  }
  return rows;
}

}  // namespace weft::detail::slurm
