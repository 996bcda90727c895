// The `climatology` workload of peers/workloads.md: N monthly NetCDF files, on workers that have 1 GiB between them.

#include <unistd.h>

#include <array>
#include <cmath>
#include <fstream>
#include <numbers>

#include <weft/array.hpp>

#include "bench/temporary_folder.hpp"
#include "bench/timing.hpp"
#include "bench/workloads.hpp"

namespace bench {
namespace {

namespace wa = weft::array;

constexpr long worker_mebibytes = 512;
constexpr long rows = 360, columns = 720;
constexpr std::array<long, 12> month_lengths{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

double latitude(long row) { return -89.75 + 0.5 * static_cast<double>(row); }
double weight(long row) { return std::cos(latitude(row) * std::numbers::pi / 180); }
bool is_land(long row, long column) { return (row / 20 + column / 30) % 4 == 0; }
double pattern(long row, long column) { return static_cast<double>((7 * row + 13 * column) % 64) / 32; }
double signal(long day) { return static_cast<double>(day % 365 + day * day % 101) / 64; }

wa::Block temperatures(const wa::Block& days) {
  wa::Block block{wa::DType::float32, {days.size(), rows, columns}};
  auto* next = block.data<float>();
  for (const long day : days.values<long>()) {
    for (long row = 0; row < rows; ++row) {
      for (long column = 0; column < columns; ++column)
        *next++ = is_land(row, column) ? NAN : static_cast<float>(280 + signal(day) * pattern(row, column));
    }
  }
  return block;
}
WEFT_TASK(temperatures);

void write_files(const weft::Client& client, const std::string& folder, long months) {
  std::vector<double> latitudes(rows);
  for (long row = 0; row < rows; ++row) latitudes[row] = latitude(row);
  for (long month = 0, first = 0; month < months; first += month_lengths.at(month++ % 12)) {
    const long length = month_lengths.at(month % 12);
    std::vector<long> days(length);
    for (long day = 0; day < length; ++day) days[day] = first + day;
    wa::from_array({days, {length, 1, 1}})
        .map_blocks({.dtype = wa::DType::float32, .chunks = {{{length}, {rows}, {columns}}}}, temperatures)
        .with_dims({"time", "lat", "lon"})
        .with_coord({"time", days, {{"units", "days since 1991-01-01"}, {"calendar", "noleap"}}})
        .with_coord({"lat", latitudes})
        .to_netcdf(client, folder + "/sst-" + std::to_string(month) + ".nc", {.variable = "sst"});
  }
}

/// The largest difference from the exact series, which is the signal's anomaly times the pattern's weighted mean.
double largest_error(const std::vector<double>& series, const std::vector<std::int64_t>& months) {
  double weighted = 0, weights = 0;
  for (long row = 0; row < rows; ++row) {
    for (long column = 0; column < columns; ++column) {
      if (is_land(row, column)) continue;
      weighted += weight(row) * pattern(row, column);
      weights += weight(row);
    }
  }
  std::array<double, 13> sums{}, counts{};
  for (long day = 0; day < std::ssize(months); ++day) {
    sums.at(months[day]) += signal(day);
    ++counts.at(months[day]);
  }
  double largest = 0;
  for (long day = 0; day < std::ssize(months); ++day) {
    const double exact = (signal(day) - sums.at(months[day]) / counts.at(months[day])) * weighted / weights;
    const double error = std::abs(series.at(day) - exact);
    largest = std::isnan(error) ? INFINITY : std::max(largest, error);
  }
  return largest;
}

/// What this process and its descendants have written to disks so far.
long bytes_written() {
  long bytes = 0;
  for (const ProcessState& process : process_tree(::getpid())) {
    std::ifstream counters{"/proc/" + std::to_string(process.pid) + "/io"};
    for (std::string line; std::getline(counters, line);) {
      if (line.starts_with("write_bytes:")) bytes += std::stol(line.substr(line.find(':') + 1));
    }
  }
  return bytes;
}

Result climatology(const Run& run) {
  const TemporaryFolder folder;
  write_files(run.client, folder.path, run.size);
  const long written_before = bytes_written();

  const double start = now();
  const wa::Array x = wa::from_netcdf(folder.path + "/sst-*.nc", "sst");
  const double opened = now();
  const std::vector<std::int64_t> months = x.coord("time").month();
  const wa::GroupBy groups = x.groupby(months, 0);
  const wa::Array anomaly = groups - groups.mean();
  const wa::Array latitudes = wa::from_array(x.coord("lat").values()).reshape({-1, 1});
  const wa::Array weights = cos(latitudes * (std::numbers::pi / 180)).persist(run.client);
  const wa::Array mean = (anomaly * weights).nansum({1, 2}) / where(isnan(x), 0.0, weights).sum({1, 2});
  const std::vector<double> series = mean.compute(run.client).values<double>();
  const double seconds = now() - start;

  const double bytes = static_cast<double>(x.size()) * sizeof(float), error = largest_error(series, months);
  return {std::ssize(x.chunks()[0]),
          seconds,
          bytes / seconds / 1e9,
          "GB/s",
          error < 1e-3,
          {{"seconds_to_open", opened - start},
           {"times_memory", bytes / (slots * worker_mebibytes << 20)},
           {"spilled_mib", (bytes_written() - written_before) >> 20},
           {"largest_error", error},
           {"series", series}}};
}

const Registration registration{Workload{"climatology", 360, climatology, true, [](weft::Options& options) {
                                           options.memory_limit = worker_mebibytes << 20;
                                         }}};

}  // namespace
}  // namespace bench
