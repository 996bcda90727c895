#pragma once

#include <filesystem>
#include <functional>
#include <random>
#include <string>

#include <weft/array.hpp>

#include "tests/e2e/support/e2e.hpp"
#include "tests/support/python.hpp"

namespace files {

namespace fs = std::filesystem;
namespace wa = weft::array;

/// The block's type and shape, as in "float32 (3, 4)" or "bool (5)".
[[nodiscard]] std::string description_of(const wa::Block& block);
[[nodiscard]] std::string bytes_of(const wa::Block& block);
/// Whether the blocks have the same type, shape and bits. All NaNs count as equal.
[[nodiscard]] bool are_same(const wa::Block& a, const wa::Block& b);

/// These use the .npy format for a path that ends in ".npy", NetCDF for ".nc", and Zarr for any other.
[[nodiscard]] wa::Array open(const std::string& path);
void write(const weft::Client& client, const wa::Array& array, const std::string& path);
/// The name with the ending of each format that this build has.
[[nodiscard]] std::vector<std::string> in_each_format(const std::string& stem);

/// Whether a random slice of an array that `open_with` opens in random chunks is that of `whole`. The workers then read
/// other boxes than they do for the whole array.
[[nodiscard]] bool has_same_random_part(const weft::Client& client,
                                        const std::function<wa::Array(const wa::Shape&)>& open_with,
                                        const wa::Block& whole, std::mt19937& random);

/// The message of the weft::Error that `work` throws, or "no error".
[[nodiscard]] std::string error_from(const std::function<void()>& work);
[[nodiscard]] std::string error_from_reading(const weft::Client& client, const std::string& path);

/// The names of the folder's entries, sorted and separated by spaces.
[[nodiscard]] std::string names_in(const fs::path& folder);

/// The numbers 0 to 99 in chunks of 10. The task of the last chunk adds to `reached` and waits for `gate`.
[[nodiscard]] wa::Array array_with_blocking_chunk(const e2e::Tally& reached, const e2e::Tally& gate);

}  // namespace files
