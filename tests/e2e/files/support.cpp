#include "tests/e2e/files/support.hpp"

#include <cmath>
#include <limits>
#include <set>

namespace files {
namespace {

template <class T>
std::string bytes_as(const wa::Block& block) {
  std::string bytes;
  for (T value : block.values<T>()) {
    if constexpr (std::is_floating_point_v<T>) value = std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return bytes;
}

wa::Block block_on_last(const wa::Block& block, const e2e::Tally& reached, const e2e::Tally& gate) {
  if (block.values<std::int64_t>().back() == 99) e2e::hold(reached, gate);
  return block;
}
WEFT_TASK(block_on_last);

}  // namespace

std::string description_of(const wa::Block& block) {
  constexpr std::array names{"bool", "int32", "int64", "float32", "float64"};
  std::string shape;
  for (const std::int64_t length : block.shape()) shape += (shape.empty() ? "" : ", ") + std::to_string(length);
  return std::string{names.at(static_cast<std::size_t>(block.dtype()))} + " (" + shape + ")";
}

std::string bytes_of(const wa::Block& block) {
  constexpr std::array converters{bytes_as<bool>, bytes_as<std::int32_t>, bytes_as<std::int64_t>, bytes_as<float>,
                                  bytes_as<double>};
  return converters.at(static_cast<std::size_t>(block.dtype()))(block);
}

bool are_same(const wa::Block& a, const wa::Block& b) {
  return description_of(a) == description_of(b) && bytes_of(a) == bytes_of(b);
}

wa::Array open(const std::string& path) {
  if (path.ends_with(".nc")) return wa::from_netcdf(path, "x");
  return path.ends_with(".npy") ? wa::from_npy(path) : wa::from_zarr(path);
}

void write(const weft::Client& client, const wa::Array& array, const std::string& path) {
  if (path.ends_with(".nc")) return array.to_netcdf(client, path, {.variable = "x"});
  path.ends_with(".npy") ? array.to_npy(client, path) : array.to_zarr(client, path);
}

std::vector<std::string> in_each_format(const std::string& stem) {
  std::vector<std::string> names{stem + ".npy", stem + ".zarr"};
  if (WEFT_HAS_NETCDF) names.push_back(stem + ".nc");
  return names;
}

bool has_same_random_part(const weft::Client& client, const std::function<wa::Array(const wa::Shape&)>& open_with,
                          const wa::Block& whole, std::mt19937& random) {
  if (whole.size() == 0) return true;
  const auto between = [&](std::int64_t low, std::int64_t high) {
    return std::uniform_int_distribution<std::int64_t>{low, high}(random);
  };
  wa::Shape chunks;
  std::vector<wa::Slice> slices;
  for (const std::int64_t length : whole.shape()) {
    chunks.push_back(between(length / 3 + 1, length));
    slices.emplace_back(between(0, length - 1), std::nullopt, between(1, 2) * (random() % 4 == 0 ? -1 : 1));
  }
  return are_same(open_with(chunks).slice(slices).compute(client), wa::from_array(whole).slice(slices).compute(client));
}

std::string error_from(const std::function<void()>& work) {
  try {
    work();
  } catch (const weft::TaskCrashed&) {
    throw;
  } catch (const weft::Error& error) {
    return error.what();
  }
  return "no error";
}

std::string error_from_reading(const weft::Client& client, const std::string& path) {
  return error_from([&] { static_cast<void>(open(path).compute(client)); });
}

std::string names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator{folder}) names.insert(entry.path().filename());
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " ") + name;
  return text;
}

wa::Array array_with_blocking_chunk(const e2e::Tally& reached, const e2e::Tally& gate) {
  return wa::arange(100, {10}).map_blocks(block_on_last, reached, gate);
}

}  // namespace files
