#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <weft/detail/bytes.hpp>

#include "common/os/file_descriptor.hpp"

/// The memory of the longest runs of `Bytes`.
namespace weft::detail {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// The descriptor of a file in memory. All of them together take at most a quarter of the process's limit.
class MemoryFile {
 public:
  MemoryFile() = default;
  /// Closes the descriptor if it is one too many.
  explicit MemoryFile(FileDescriptor descriptor);
  MemoryFile(MemoryFile&&) noexcept = default;
  MemoryFile& operator=(MemoryFile other) noexcept;
  ~MemoryFile();

  [[nodiscard]] int get() const { return descriptor_.get(); }
  explicit operator bool() const { return static_cast<bool>(descriptor_); }

 private:
  FileDescriptor descriptor_;
};

/// Address space that starts on a huge page. Private memory lies behind it until a file is mapped in its place.
class Mapping {
 public:
  /// With room for `bytes` and the edition. Throws std::bad_alloc.
  explicit Mapping(std::size_t bytes);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  [[nodiscard]] char* start() const { return start_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// The last bytes count how often a file has been reused, so that a late reader never takes one value for another.
  [[nodiscard]] std::uint64_t& edition() const { return reinterpret_cast<std::uint64_t*>(start_ + size_)[-1]; }

  /// What lies behind it. Other processes hold a shared lock on it for as long as they map it.
  MemoryFile file;

 private:
  char* start_ = nullptr;
  std::size_t size_ = 0;
};

/// The keeper of bytes in a mapping, which it leaves as a spare.
class Pages final : public BufferOwner {
 public:
  enum class State : std::uint8_t {
    own,       ///< Private memory.
    lendable,  ///< In a file that has not been offered since it was filled.
    lent,
    borrowed,  ///< Another process's file, read-only.
    spoilt,    ///< Its move into a file failed half way. It can only be read.
  };

  explicit Pages(Mapping memory) : mapping{std::move(memory)}, state{mapping.file ? State::lendable : State::own} {}
  ~Pages() override;

  /// Null for other bytes.
  [[nodiscard]] static Pages* of(const Bytes& bytes);

  [[nodiscard]] Kind kind() const override { return Kind::pages; }
  [[nodiscard]] bool seen_outside() const override { return state >= State::lent; }

  Mapping mapping;
  std::atomic<State> state;
};

/// The first `size` bytes of the mapping.
[[nodiscard]] Bytes bytes_in(Mapping mapping, std::size_t size);

/// A used mapping that fits `bytes` and that nobody reads any more. If there is none, spares make room for a new one.
[[nodiscard]] std::optional<Mapping> take_cached_mapping(std::size_t bytes);

}  // namespace weft::detail
