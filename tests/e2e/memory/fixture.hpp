#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tests/e2e/support/captured_errors.hpp"
#include "tests/e2e/support/e2e.hpp"

namespace e2e {

/// `size` bytes that depend on `seed` and on their position.
std::string pattern(long seed, std::uint64_t size);
/// The seed of a pattern, or -1 for any other bytes.
long seed_of(const std::string& bytes);
/// Like `pattern`, and adds to `runs`.
std::string counted_pattern(long seed, std::uint64_t size, const Tally& runs);

/// A process's peak memory, without the program's code and libraries, which the limit leaves out too.
[[nodiscard]] std::uint64_t peak_bytes(pid_t pid);

using Patterns = std::vector<weft::Future<std::string>>;

/// Submits patterns with the seeds from 0, and waits for them.
[[nodiscard]] Patterns make_patterns(const weft::Client& client, long count, std::uint64_t size);
/// Whether tasks find that they have the seeds from 0.
[[nodiscard]] bool are_intact(const weft::Client& client, const Patterns& patterns);

/// Workers of 96 MiB that spill into the sandbox.
class Spilling : public Sandbox {
 public:
  static constexpr std::uint64_t limit = 96 * mebibyte;

  /// Fills in what `options` leaves open.
  [[nodiscard]] weft::Client cluster(weft::Options options = {});
  /// Checks that no worker has been restarted, and that none has ever used more than `most` bytes.
  void check_workers(const weft::Client& client, std::uint64_t most = limit) const;

  [[nodiscard]] std::vector<std::filesystem::path> spill_folders() const;
  [[nodiscard]] std::vector<std::filesystem::path> spill_files() const;

  const CapturedErrors log{path("log")};

 private:
  std::vector<weft::WorkerInfo> first_workers_;
};

}  // namespace e2e
