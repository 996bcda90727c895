#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

/// The operations of `weft checkpoint`. Each throws Error, and changes nothing, if the file is not a checkpoint.
namespace weft::detail::checkpoint {

/// The results that a checkpoint holds for one function name, over all builds.
struct FunctionSummary {
  std::string function{};
  std::string layout{};  ///< The parameter and result types of the latest results.
  std::uint64_t results = 0;
  std::uint64_t bytes = 0;
  std::int64_t last_saved = 0;  ///< Unix time.
  std::vector<std::string> builds{};
};

struct Contents {
  std::string file;
  int version;
  std::optional<std::string> locked_by;
  std::vector<FunctionSummary> summaries;  ///< Sorted by function name.
};

/// Works even while a run is writing the file, and without write permission.
[[nodiscard]] Contents list(const std::string& file);

/// Each label, with the number of different calls that have had it. It works whenever `list` does.
[[nodiscard]] std::map<std::string, std::uint64_t> list_labels(const std::string& file);

/// Removes the results of these functions, and those that `calls_to_forget` gives for these labels. Returns what has
/// gone of each function. Throws Error, and removes nothing, if the checkpoint lacks one of the functions or labels.
std::vector<FunctionSummary> forget(const std::string& file, const std::vector<std::string>& functions,
                                    const std::vector<std::string>& labels = {});

/// The numbers of results that match their checksums, and of those that do not or are missing.
struct CheckResult {
  std::uint64_t intact = 0;
  std::uint64_t damaged = 0;
};

/// Reads every result, and compares it with its checksum.
[[nodiscard]] CheckResult check(const std::string& file);
/// Like `check`, but also copies the sound results to a new checkpoint.
CheckResult salvage(const std::string& file, const std::string& new_file);

}  // namespace weft::detail::checkpoint
