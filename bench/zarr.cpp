// The `zarr` workload: writes a store of N MiB, and reduces it on workers that have 512 MiB between them.

#include <fcntl.h>

#include <filesystem>

#include <weft/array.hpp>

#include "bench/temporary_folder.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"
#include "common/os/file_descriptor.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

constexpr long worker_mebibytes = 256;

/// Takes the files out of the kernel's cache, so that they come from the disk. Returns their size.
std::uintmax_t evict(const fs::path& folder) {
  std::uintmax_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{folder}) {
    if (!entry.is_regular_file()) continue;
    const weft::detail::FileDescriptor file{::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC)};
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
    bytes += entry.file_size();
  }
  return bytes;
}

Result zarr(const Run& run) {
  const TemporaryFolder folder;
  const std::string store = folder.path + "/x.zarr";
  // 8 rows are 1 MiB, and a chunk is 8 MiB.
  const weft::array::Array x = weft::array::random({8 * run.size, 16'384}, {256, 4096}, 1);
  const double gigabytes = static_cast<double>(x.size()) * 8 / 1e9;

  const double write_start = now();
  x.to_zarr(run.client, store);
  const double write_seconds = now() - write_start;
  const std::uintmax_t stored_bytes = evict(store);

  const double start = now();
  const weft::array::Block means = weft::array::from_zarr(store).mean({0}).compute(run.client);
  const double seconds = now() - start;

  const double error = abs(x.mean({0}) - from_array(means)).max().compute(run.client).item<double>();
  const std::vector<weft::array::Shape> chunks = x.chunks();
  return {static_cast<long>(chunks[0].size() * chunks[1].size()),
          seconds,
          gigabytes / seconds,
          "GB/s",
          error < 1e-12,
          {{"write_rate", gigabytes / write_seconds},
           {"times_memory", static_cast<double>(stored_bytes) / (slots * worker_mebibytes << 20)}}};
}

const Registration registration{
    Workload{"zarr", 5500, zarr, true, [](weft::Options& options) { options.memory_limit = worker_mebibytes << 20; }}};

}  // namespace
}  // namespace bench
