#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include <weft/array.hpp>

#include "tests/e2e/support/e2e.hpp"
#include "tests/support/python.hpp"

namespace files {

namespace fs = std::filesystem;
namespace wa = weft::array;

/// As in "float32 (3, 4)" or "bool (5)".
[[nodiscard]] std::string description_of(const wa::Block& block);
[[nodiscard]] std::string bytes_of(const wa::Block& block);
/// The same type, shape and bits, but that all NaNs are alike.
[[nodiscard]] bool are_same(const wa::Block& a, const wa::Block& b);

/// These take a path that ends in ".npy" for such a file, and any other for Zarr.
[[nodiscard]] wa::Array open(const std::string& path);
void write(const weft::Client& client, const wa::Array& array, const std::string& path);

/// The text of the weft::Error that `work` throws, or "no error".
[[nodiscard]] std::string error_from(const std::function<void()>& work);
[[nodiscard]] std::string error_from_reading(const weft::Client& client, const std::string& path);

/// Sorted, and with spaces between them.
[[nodiscard]] std::string names_in(const fs::path& folder);

/// 0 to 99 in chunks of 10, the last of which adds to `reached` and waits for `gate`.
[[nodiscard]] wa::Array held_up_array(const e2e::Tally& reached, const e2e::Tally& gate);

}  // namespace files
