#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "common/memory/spilled_value.hpp"
#include "spill/file.hpp"
#include "spill/local_directory.hpp"

namespace weft::detail::spill {

/// Stores a process's spilled values on disk. A large part gets its own file, and small parts share files. Each written
/// part is replaced by a placeholder, which any thread may read or destroy, and which the store must outlive. Only one
/// thread at a time may call `write` or `reclaim`.
class SpillStore {
 public:
  /// `request_reclaim` must arrange a call of `reclaim` without blocking. It is called on whichever thread destroys a
  /// placeholder. `other_fix` ends the advice in errors, as in ", or raise --memory-limit".
  SpillStore(LocalDirectory directory, std::function<void()> request_reclaim, std::string other_fix = {});

  /// Writes the values, and replaces their parts with placeholders. Returns an empty string on success. Otherwise some
  /// values are unchanged, and the result gives the reason as a phrase whose subject is the process.
  [[nodiscard]] std::string write(std::vector<SpillItem>& batch);
  /// Frees the disk space of the parts whose placeholders have been destroyed.
  void reclaim();

  [[nodiscard]] const LocalDirectory& directory() const { return directory_; }
  /// The total size of the parts that still have a placeholder.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  /// Removes all files, for a process that is exiting. Safe in a signal handler.
  void remove_files();

 private:
  class Placeholder;

  void write_file(std::span<Bytes* const> parts);
  void make_folder();
  [[nodiscard]] std::string describe(const std::error_code& error) const;
  void discard(const std::shared_ptr<SpillFile>& file, std::size_t part, std::uint64_t size);

  LocalDirectory directory_;
  std::function<void()> request_reclaim_;
  std::string other_fix_;
  // The last folder is in use. The earlier ones were removed by another process.
  std::vector<std::shared_ptr<const SpillFolder>> folders_;
  std::atomic<const SpillFolder*> folder_{nullptr};
  std::atomic<bool> closed_{false};
  std::uint64_t last_file_ = 0;
  std::atomic<std::uint64_t> bytes_{0};
  SpillFile::ReadCache read_cache_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<SpillFile>> to_reclaim_;
};

}  // namespace weft::detail::spill
