#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include <weft/detail/bytes.hpp>

#include "common/os/file_descriptor.hpp"

/// The memory mappings behind `Bytes` of 2 MiB or more.
namespace weft::detail {

inline constexpr std::size_t huge_page = std::size_t{2} << 20;

/// The descriptor of a memfd. All of them together take at most a quarter of the process's limit on open files.
class MemoryFile {
 public:
  MemoryFile() = default;
  /// Closes the descriptor, and stays empty, if that share of the limit is used up.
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
  /// Has room for `bytes` and the generation counter. Throws std::bad_alloc.
  explicit Mapping(std::size_t bytes);
  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  [[nodiscard]] char* start() const { return start_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  /// A counter in the mapping's last bytes. It goes up each time that the file is reused for another value, so that a
  /// late reader never takes one value for another.
  [[nodiscard]] std::uint64_t& generation() const { return reinterpret_cast<std::uint64_t*>(start_ + size_)[-1]; }

  /// The file behind the mapping, if any. Other processes hold a shared lock on it for as long as they map it.
  MemoryFile file;

 private:
  char* start_ = nullptr;
  std::size_t size_ = 0;
};

/// The owner of bytes that lie in a mapping. When it is destroyed, the mapping goes to a cache for reuse.
class Pages final : public BufferOwner {
 public:
  enum class State : std::uint8_t {
    private_memory,
    shareable,  ///< In a file that no other process has been told of since it was filled.
    exported,
    imported,     ///< In another process's file, mapped read-only.
    unshareable,  ///< The move into a file failed half way. The bytes can still be read, but never shared.
  };

  explicit Pages(Mapping memory)
      : mapping{std::move(memory)}, state{mapping.file ? State::shareable : State::private_memory} {}
  ~Pages() override;

  /// The owner of these bytes, or null if they do not lie in a mapping.
  [[nodiscard]] static Pages* of(const Bytes& bytes);

  [[nodiscard]] Kind kind() const override { return Kind::pages; }
  [[nodiscard]] bool is_shared_with_other_processes() const override { return state >= State::exported; }

  Mapping mapping;
  std::atomic<State> state;
};

/// The first `size` bytes of the mapping.
[[nodiscard]] Bytes bytes_in(Mapping mapping, std::size_t size);

/// A cached mapping that fits `bytes` and that no process reads any more. If there is none, the cache frees about that
/// much, to make room for a new one.
[[nodiscard]] std::optional<Mapping> take_cached_mapping(std::size_t bytes);

}  // namespace weft::detail
