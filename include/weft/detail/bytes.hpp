#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/detail/export.hpp>

namespace weft::detail {

/// Owns the heap memory of a `Bytes`, and is deleted with the last reference to it.
class WEFT_API BufferOwner {
 public:
  enum class Kind : std::uint8_t { plain, pages, device };

  virtual ~BufferOwner();
  [[nodiscard]] virtual Kind kind() const { return Kind::plain; }
  /// Whether another process may be reading the same memory.
  [[nodiscard]] virtual bool is_shared_with_other_processes() const { return false; }

 private:
  friend class Bytes;
  std::atomic<std::size_t> references_{1};
};

/// A run of bytes that is filled once and then shared. Up to 31 bytes lie in the object itself. Longer runs are
/// counted references, and the longest come from recycled huge pages.
class WEFT_API Bytes {
 public:
  static constexpr std::size_t inline_capacity = 31;

  Bytes() = default;
  Bytes(const void* source, std::size_t size) {
    if (size > inline_capacity)
      allocate(size);
    else
      raw_.tag = static_cast<std::uint8_t>(size);
    if (size != 0) std::memcpy(data(), source, size);
  }
  explicit Bytes(std::string_view text) : Bytes{text.data(), text.size()} {}
  Bytes(const Bytes& other) noexcept : raw_{other.raw_} {
    if (on_heap()) retain();
  }
  Bytes(Bytes&& other) noexcept : raw_{other.raw_} { other.raw_.tag = 0; }
  Bytes& operator=(const Bytes& other) noexcept { return *this = Bytes{other}; }
  Bytes& operator=(Bytes&& other) noexcept {
    if (this != &other) {
      if (on_heap()) release();
      take(other);
    }
    return *this;
  }
  ~Bytes() {
    if (on_heap()) release();
  }

  /// `size` bytes on the heap, not zeroed and aligned to 16.
  [[nodiscard]] static Bytes uninitialized(std::size_t size) {
    Bytes bytes;
    bytes.allocate(size);
    return bytes;
  }
  /// Like `uninitialized`, for what may become a value. While this process shares values with other workers of the
  /// node, the bytes start out in shared memory.
  [[nodiscard]] static Bytes for_value(std::size_t size);
  /// Takes over a newly allocated owner of `data`.
  [[nodiscard]] static Bytes owned_by(BufferOwner* owner, char* data, std::size_t size) {
    Bytes bytes;
    bytes.set_heap({data, size, owner});
    return bytes;
  }

  [[nodiscard]] const char* data() const { return on_heap() ? heap().data : raw_.storage; }
  /// Write only while no copy exists.
  [[nodiscard]] char* data() { return on_heap() ? heap().data : raw_.storage; }
  [[nodiscard]] std::size_t size() const { return on_heap() ? heap().size : raw_.tag; }
  [[nodiscard]] std::string_view view() const { return {data(), size()}; }
  [[nodiscard]] bool on_heap() const { return raw_.tag == heap_tag; }
  /// Null unless the bytes are on the heap.
  [[nodiscard]] BufferOwner* owner() const { return on_heap() ? heap().owner : nullptr; }
  /// Whether a copy exists.
  [[nodiscard]] bool shared() const;
  /// Whether nobody else, in any process, would see a change.
  [[nodiscard]] bool exclusive() const {
    return !shared() && !(on_heap() && owner()->is_shared_with_other_processes());
  }
  /// Keeps the first `size` bytes of a run on the heap.
  void shrink(std::size_t size) { set_heap({heap().data, size, heap().owner}); }

 private:
  struct Heap {
    char* data;
    std::size_t size;
    BufferOwner* owner;
  };
  static constexpr std::uint8_t heap_tag = 0xff;

  [[nodiscard]] Heap heap() const {
    Heap result{};
    std::memcpy(&result, raw_.storage, sizeof result);
    return result;
  }
  void set_heap(Heap where) {
    std::memcpy(raw_.storage, &where, sizeof where);
    raw_.tag = heap_tag;
  }
  void take(Bytes& other) {
    raw_ = other.raw_;
    other.raw_.tag = 0;
  }
  void allocate(std::size_t size);
  void retain() const noexcept;
  void release() noexcept;

  // It is copied whole. A copy of 31 bytes takes overlapping stores, on which the processor's next load stalls.
  struct Raw {
    alignas(8) char storage[inline_capacity];
    std::uint8_t tag;
  };
  Raw raw_{};
};

/// An encoded value. Its long flat parts are blocks of their own, so that they travel without being copied.
struct Value {
  /// Flat parts of this size or more become blocks.
  static constexpr std::size_t block_threshold = std::size_t{64} << 10;

  Bytes head{};
  std::vector<Bytes> blocks{};

  [[nodiscard]] std::size_t size() const {
    std::size_t total = head.size();
    for (const Bytes& block : blocks) total += block.size();
    return total;
  }
};

}  // namespace weft::detail
