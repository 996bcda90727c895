#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <weft/detail/bytes.hpp>
#include <weft/detail/runtime.hpp>
#include <weft/detail/traits.hpp>

namespace weft::detail {

class Writer;
class Reader;
struct Schema;
using SchemaSource = Schema (*)();

/// Reaches the encoding of weft's own types.
struct Access {
  template <class T>
  static auto put(Writer& out, const T& value) -> decltype(value.encode(out)) {
    value.encode(out);
  }
  template <class T>
  static void get(Reader& in, T& value) {
    value.decode(in);
  }
  /// False for a user's class that derives from one of them and adds members.
  template <class T>
  static constexpr bool covers() {
    if constexpr (requires { class_of(&T::decode); })
      return adds_no_member<T, DeclaringClass<decltype(&T::decode)>>();
    else
      return false;
  }
  template <class F>
  static const Handle& handle(const F& future) {
    return future.handle_;
  }
  template <class F>
  static F future(FutureState* state) {
    return F{Handle{state}};
  }
};

/// The objects that the shared pointers of one value lead to, numbered from 0 in the order in which they were met.
class SharedObjects;
WEFT_API void destroy(SharedObjects* objects) noexcept;
struct SharedObjectsDeleter {
  void operator()(SharedObjects* objects) const noexcept { destroy(objects); }
};

/// An object with its type, which is the address of `type_identity<T>`.
struct SharedObject {
  std::shared_ptr<const void> object;
  const void* type;
};
template <class T>
inline constexpr char type_identity = 0;

/// Asks for huge pages for memory that is about to be filled. Faulting small pages in costs more than copying into
/// them.
WEFT_API void prefer_huge_pages(void* start, std::size_t size);

/// Turns a stack overflow in a deeply recursive value into an error.
class Nesting {
 public:
  void enter() {
    if (++depth_ % 16 == 0 && stack_left() < (std::size_t{256} << 10)) {
      refuse("a value is nested too deeply for this thread's stack. Keep a long chain in a container instead.");
    }
  }
  void leave() { --depth_; }
  [[nodiscard]] std::size_t depth() const { return depth_; }

 private:
  std::size_t depth_ = 0;
};

/// A run of bytes in the head of a value.
struct HeadRange {
  std::size_t offset;
  std::size_t size;
};

/// The arguments that follow the last one which a preview cannot step over, because its type is opaque or because it
/// may travel apart from the others. A preview finds them from the end of the head.
struct ArgumentTail {
  bool is_needed = false;
  std::size_t start = 0;  ///< A position in the head.
  std::size_t count = 0;
};

/// Encodes values, and collects the futures in them. A struct's `serialize` receives it as its archive.
class WEFT_API Writer {
 public:
  Writer() = default;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  template <class... Ts>
  void operator()(const Ts&... values);  // In codec.hpp.

  void raw(const void* source, std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - next_)) grow(size);
    if (size != 0) std::memcpy(next_, source, size);
    next_ += size;
  }
  void byte(std::uint8_t value) { raw(&value, 1); }
  void count(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) byte(static_cast<std::uint8_t>(value | 0x80));
    byte(static_cast<std::uint8_t>(value));
  }
  /// Writes a length and that many bytes. A long run becomes a block.
  void flat(const void* source, std::size_t size) {
    count(size);
    if (size < Value::block_threshold)
      raw(source, size);
    else
      add_copy(source, size);
  }
  /// The same, but shares the bytes if their owner is being consumed.
  void flat(const Bytes& bytes) {
    if (!consuming || bytes.size() < Value::block_threshold) return flat(bytes.data(), bytes.size());
    count(bytes.size());
    blocks_.push_back(bytes);
  }
  /// Shares bytes that nobody will change, as a block whatever their size.
  void block(Bytes bytes) { blocks_.push_back(std::move(bytes)); }
  /// Writes 1 and returns true for an object that is new, which must be written next. Otherwise writes its number + 2.
  [[nodiscard]] bool refer_to(SharedObject object);
  /// Starts from what `other` has written, sharing its blocks and a long head. `other` must outlast this.
  void continue_from(Writer& other);

  /// Call this after an argument that began at the position `start`.
  void end_argument(std::size_t start, bool is_last) {
    ++tail.count;
    if (position() - start >= Value::block_threshold)
      note_long_argument(start);
    else if (wrote_opaque && !is_last)
      restart_tail();
  }
  void restart_tail() {
    tail = {true, position(), 0};
    wrote_opaque = false;
  }

  [[nodiscard]] bool has_blocks() const { return !blocks_.empty(); }
  [[nodiscard]] std::size_t position() const { return static_cast<std::size_t>(next_ - begin_); }
  [[nodiscard]] Value finish() {
    if (begin_ != small_) return finish_large();
    return {Bytes{begin_, position()}, std::move(blocks_)};
  }

  std::vector<Handle> futures;    ///< The futures that travel as futures, in order.
  std::vector<Handle> inputs;     ///< The futures that the task receives as their values, in order.
  bool consuming = false;         ///< Nobody will change the value that is being written.
  bool wrote_opaque = false;      ///< The current argument contains a type that is opaque to previews.
  bool is_result = false;         ///< The value is a task's result, so if it is large it stays in this process.
  Bytes common_head;              ///< What `continue_from` has left out of the head, and what belongs before it.
  std::size_t common_blocks = 0;  ///< How many blocks `continue_from` has brought.
  std::vector<HeadRange> long_arguments;  ///< The arguments that take as much of the head as a block would.
  ArgumentTail tail;
  std::uint32_t map_position = 0;  ///< For a call of a `map`: the index of its element, plus one.
  Nesting nesting;

 private:
  void add_copy(const void* source, std::size_t size);
  void note_long_argument(std::size_t start);
  void grow(std::size_t more);
  Value finish_large();

  char small_[128];
  char* begin_ = small_;
  char* next_ = small_;
  char* end_ = small_ + sizeof small_;
  Bytes large_;
  std::vector<Bytes> blocks_;
  std::unique_ptr<SharedObjects, SharedObjectsDeleter> shared_objects_;
};

/// Decodes what a Writer wrote. Bytes that make no sense give an Error.
class Reader {
 public:
  Reader(const Value& value, std::span<FutureState* const> futures, std::span<FutureState* const> inputs = {})
      : rest_{value.head.view()}, blocks_{value.blocks}, futures_{futures}, inputs_{inputs} {}

  template <class... Ts>
  void operator()(Ts&... values);  // In codec.hpp, like `read`.
  template <class T>
  [[nodiscard]] T read();

  static void expect(bool condition) {
    if (!condition) {
      refuse(
          "a value does not decode as its type. Check that its `serialize` or Serializer reads the fields that it "
          "writes.");
    }
  }

  [[nodiscard]] std::string_view raw(std::size_t size) {
    expect(size <= rest_.size());
    const std::string_view part{rest_.data(), size};
    rest_.remove_prefix(size);
    return part;
  }
  [[nodiscard]] std::uint8_t byte() { return static_cast<std::uint8_t>(raw(1)[0]); }
  [[nodiscard]] bool flag() {
    const std::uint8_t value = byte();
    expect(value <= 1);
    return value == 1;
  }
  [[nodiscard]] std::uint64_t count() {
    std::uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      expect(shift < 64);
      const std::uint8_t next = byte();
      value |= std::uint64_t{next & 0x7fU} << shift;
      if (next < 0x80) return value;
    }
  }
  /// The length of a sequence. Each element takes at least one byte, which bounds it.
  [[nodiscard]] std::size_t length() {
    const std::uint64_t value = count();
    expect(value <= rest_.size());
    return value;
  }

  struct Flat {
    std::string_view bytes;
    const Bytes* block;  ///< Null for a short run.
  };
  [[nodiscard]] Flat flat(std::size_t element_size) {
    const std::uint64_t size = count();
    expect(size % element_size == 0);
    if (size < Value::block_threshold) return {raw(size), nullptr};
    const Bytes& block = take(blocks_);
    expect(block.size() == size);
    return {block.view(), &block};
  }

  [[nodiscard]] const Bytes& block() { return take(blocks_); }
  /// Whether what is being read may use the block instead of a copy.
  [[nodiscard]] bool may_keep(const Bytes& block) const { return read_only || (last_reader && block.exclusive()); }

  [[nodiscard]] FutureState* future() { return take(futures_); }
  [[nodiscard]] FutureState* input() { return take(inputs_); }
  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  /// An item that a `serialize` or a Serializer has asked for.
  struct Field {
    SchemaSource schema;
    std::size_t left;   ///< The bytes from its start to the end of the head.
    std::size_t depth;  ///< Of the object that it belongs to.
  };

  std::vector<Field>* fields = nullptr;  ///< If this is set, each such item is added to it.
  /// Indexed by number. An object that is still being constructed is null.
  std::vector<SharedObject> shared_objects;
  bool read_only = false;    ///< Nobody will change what is being read.
  bool last_reader = false;  ///< The encoded value is dropped afterwards.
  Nesting nesting;

 private:
  template <class T>
  static const T& take(std::span<const T>& items) {
    expect(!items.empty());
    const T& first = items.front();
    items = items.subspan(1);
    return first;
  }

  std::string_view rest_;
  std::span<const Bytes> blocks_;
  std::span<FutureState* const> futures_;
  std::span<FutureState* const> inputs_;
};

}  // namespace weft::detail
