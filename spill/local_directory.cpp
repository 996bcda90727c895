#include "spill/local_directory.hpp"

#include <fmt/core.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include <weft/error.hpp>

#include "common/base/text.hpp"
#include "common/os/limits.hpp"

namespace weft::detail::spill {
namespace {

// File system types, by the magic numbers that statfs reports.
constexpr std::array<std::uint32_t, 3> in_memory{
    0x01021994,  // tmpfs
    0x858458f6,  // ramfs
    0x958458f6,  // hugetlbfs
};
constexpr std::array<std::uint32_t, 10> on_network{
    0x00006969,  // NFS
    0x0bd00bd0,  // Lustre
    0x47504653,  // GPFS
    0x19830326,  // BeeGFS
    0x00c36400,  // CephFS
    0xaad7aaea,  // PanFS
    0xff534d42,  // CIFS
    0xfe534d42,  // SMB2
    0x5346414f,  // AFS
    0x65735546,  // FUSE
};

std::string absolute(const std::string& path) {
  std::error_code error;
  const std::filesystem::path whole = std::filesystem::canonical(path, error);
  return error ? path : whole.string();
}

}  // namespace

StorageKind storage_kind_of(const std::string& folder) {
  struct statfs system {};
  // With the dot, access and statfs fail for anything but a folder.
  const std::string inside = folder + "/.";
  if (::access(inside.c_str(), W_OK | X_OK) != 0 || ::statfs(inside.c_str(), &system) != 0)
    return StorageKind::unusable;
  const auto is_among = [&](const auto& types) {
    return std::ranges::count(types, static_cast<std::uint32_t>(system.f_type)) != 0;
  };
  return is_among(in_memory) ? StorageKind::memory : is_among(on_network) ? StorageKind::network : StorageKind::disk;
}

LocalDirectory given_local_directory(const std::string& local_directory) {
  std::error_code error;
  std::filesystem::create_directories(local_directory, error);
  const StorageKind kind = storage_kind_of(local_directory);
  if (kind == StorageKind::unusable) {
    const std::string reason = error ? error.message() : error_text(errno);
    throw Error{
        fmt::format("--local-directory {} cannot be used: {}. Name a folder on each node's own disk that you "
                    "can write to, or leave the setting out.",
                    shortened(local_directory, 300), reason)};
  }
  if (kind != StorageKind::memory) return {absolute(local_directory), "--local-directory"};
  return {absolute(local_directory),
          "--local-directory, which is in memory itself, so spilling there frees none of the job's; name a folder on a "
          "disk",
          true};
}

LocalDirectory default_local_directory(const Environment& environment, StorageKind (*kind_of)(const std::string&)) {
  std::vector<LocalDirectory> candidates;
  for (const char* variable : {"SLURM_TMPDIR", "LOCAL_SCRATCH", "TMPDIR"}) {
    if (const auto folder = environment_variable(environment, variable))
      candidates.push_back({*folder, fmt::format("${}", variable)});
  }
  for (const char* folder : {"/localscratch", "/local/scratch", "/scratch/local", "/tmp", "/var/tmp"})
    candidates.push_back({folder, "this node's scratch folder"});
  candidates.push_back({".", "the working folder"});

  std::vector<std::string> rejected;
  std::optional<LocalDirectory> remote;
  for (const LocalDirectory& candidate : candidates) {
    const StorageKind kind = kind_of(candidate.path);
    if (kind == StorageKind::disk) {
      return {absolute(candidate.path), candidate.why + (rejected.empty() ? "" : "; " + joined(rejected))};
    }
    if (kind == StorageKind::network && !remote) remote = candidate;
    if (kind != StorageKind::unusable)
      rejected.push_back(candidate.path + (kind == StorageKind::memory ? " is in memory" : " is on the network"));
    else if (candidate.why.starts_with('$'))
      rejected.push_back(fmt::format("{} ({}) cannot be written to", candidate.path, candidate.why));
  }
  const std::string why =
      fmt::format("no scratch folder is on a disk of this node{}{}", rejected.empty() ? "" : ": ", joined(rejected));
  return {remote ? absolute(remote->path) : "", why, !remote};
}

}  // namespace weft::detail::spill
